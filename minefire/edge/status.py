"""A node's state at one moment, as the page, MQTT, Modbus and `fleet status` all see it."""

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 1


class Report(BaseModel):
    """Unknown keys are passed over, so that a newer node can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Problem(Report):
    kind: str
    message: str
    camera: str | None = None


class AlarmStatus(Report):
    id: str
    label: str
    acknowledged: bool
    marked_false: bool


class CameraStatus(Report):
    name: str
    state: str  # "watching", "starting", or the kind of its fault
    fps: float
    muted_seconds: int
    alarms: list[AlarmStatus]


class ModelStatus(Report):
    follows: str
    name: str | None = None
    bundle_hash: str | None = None
    engine: str | None = None
    waiting: str | None = None  # A model that is ready, and waits for an alarm to end


class ShadowStatus(Report):
    model: ModelStatus
    frames: int
    frames_that_differ: int
    alarms_by_both: int
    alarms_by_active_only: int
    alarms_by_shadow_only: int


class NodeStatus(Report):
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

    @property
    def alarms(self) -> list[AlarmStatus]:
        return [alarm for camera in self.cameras for alarm in camera.alarms]

    @property
    def is_watching(self) -> bool:
        """False from the start until every camera has been analysed, and during any fault."""
        return not self.faults and all(camera.state == "watching" for camera in self.cameras)
