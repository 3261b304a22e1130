"""Prometheus metrics."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    generate_latest,
)

from minefire.edge.status import NodeStatus

_DECISION_BUCKETS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.35, 0.5, 1, 2.5)


class Metrics:
    """Counters since the start, and gauges from the status."""

    def __init__(self) -> None:
        self._totals = totals = CollectorRegistry()
        ProcessCollector(registry=totals)
        self.decision_seconds = Histogram(
            "minefire_decision_seconds",
            "From a frame's arrival to its alarm decision",
            buckets=_DECISION_BUCKETS,
            registry=totals,
        )
        self.decode_seconds = Counter(
            "minefire_decode_cpu_seconds", "Processor time spent on decoding video", registry=totals
        )
        self.frames = Counter("minefire_frames", "Frames analysed", ["camera"], registry=totals)
        self.alarms = Counter("minefire_alarms", "Alarms started", ["camera", "label"], registry=totals)

    def render(self, status: NodeStatus) -> bytes:
        present = CollectorRegistry()

        def gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> None:
            family = Gauge(f"minefire_{name}", meaning, [label], registry=present)
            for key, value in values.items():
                family.labels(key).set(value)

        cameras = status.cameras
        Gauge("minefire_watching", "1 while there is no fault", registry=present).set(status.is_watching)
        Gauge("minefire_warnings", "Active warnings", registry=present).set(len(status.warnings))
        Gauge(
            "minefire_unacknowledged_alarms", "Alarms, active or ended, not acknowledged", registry=present
        ).set(status.unacknowledged)
        gauge(
            "camera_watching",
            "1 while it has no fault",
            "camera",
            {c.name: c.state == "watching" for c in cameras},
        )
        gauge("camera_alarms", "Active alarms", "camera", {c.name: len(c.alarms) for c in cameras})
        gauge("camera_fps", "Frames analysed each second", "camera", {c.name: c.fps for c in cameras})
        gauge(
            "camera_muted_seconds", "Mute that is left", "camera", {c.name: c.muted_seconds for c in cameras}
        )
        gauge("undelivered_events", "Events that an output lacks", "output", dict(status.undelivered))
        if status.shadow:
            counts = status.shadow.model_dump(exclude={"model"})
            gauge("shadow", "The shadow model beside the active one, since either changed", "tally", counts)
        Info("minefire_model", "The active model", registry=present).info(
            {"name": status.model.name or "", "bundle_hash": status.model.bundle_hash or ""}
        )
        return generate_latest(self._totals) + generate_latest(present)
