"""A node's state at one moment, as the page, MQTT, Modbus and `fleet status` all see it."""

from pydantic import AwareDatetime, BaseModel, ConfigDict

from minefire.alarms.settings import Polygon

FORMAT_VERSION = 1


class Report(BaseModel):
    """Unknown keys are ignored and later keys have defaults, so that old and new nodes can be read alike."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Problem(Report):
    """A fault or a warning."""

    kind: str
    message: str
    camera: str | None = None


class AlarmStatus(Report):
    """An alarm that is active, or that ended and is not acknowledged."""

    id: str
    label: str
    acknowledged: bool
    marked_false: bool
    camera: str | None = None
    reason: str | None = None
    started: AwareDatetime | None = None
    ended: AwareDatetime | None = None
    acknowledged_by: str | None = None


class MuteStatus(Report):
    """Until when a camera is muted, by whom and why."""

    until: AwareDatetime
    by: str | None
    reason: str | None


class CameraStatus(Report):
    """One camera's state and active alarms."""

    name: str
    state: str  # "watching", "starting", or the kind of its fault
    fps: float
    muted_seconds: int
    alarms: list[AlarmStatus]
    mute: MuteStatus | None = None
    masks: tuple[Polygon, ...] = ()  # From the node's file
    drawn_masks: tuple[Polygon, ...] = ()  # From the page


class ModelStatus(Report):
    """The model that runs, and where it comes from."""

    follows: str
    name: str | None = None
    bundle_hash: str | None = None
    engine: str | None = None
    waiting: str | None = None  # A model that is ready, and waits for an alarm to end


class ShadowStatus(Report):
    """How the shadow model compares with the active one."""

    model: ModelStatus
    frames: int
    frames_that_differ: int
    alarms_by_both: int
    alarms_by_active_only: int
    alarms_by_shadow_only: int


class NodeStatus(Report):
    """The reply to `GET /api/status`."""

    format_version: int = FORMAT_VERSION
    node: str
    version: str
    heartbeat: int  # Seconds since the node started
    model: ModelStatus
    shadow: ShadowStatus | None
    cameras: list[CameraStatus]
    faults: list[Problem]  # A fire could go unseen.
    warnings: list[Problem]  # The node is watching, but needs attention.
    undelivered: dict[str, int]
    ended_alarms: list[AlarmStatus] = []  # The newest of those that are not acknowledged, newest first
    ended_alarm_count: int = 0  # All of them

    @property
    def alarms(self) -> list[AlarmStatus]:
        """The active ones."""
        return [alarm for camera in self.cameras for alarm in camera.alarms]

    @property
    def unacknowledged(self) -> int:
        """How many alarms, active or ended, nobody has acknowledged."""
        return sum(not alarm.acknowledged for alarm in self.alarms) + self.ended_alarm_count

    @property
    def is_watching(self) -> bool:
        """False from the start until every camera has been analysed, and during any fault."""
        return not self.faults and all(camera.state == "watching" for camera in self.cameras)
