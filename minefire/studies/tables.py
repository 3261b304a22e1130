"""The papers' tables: which model each row is, and what the paper printed for it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Study = Literal["ablation", "comparison"]


class TableRow(NamedTuple):
    """One model variant in a table."""

    label: str
    name: str  # A model of the catalogue, or a key of `SWITCHED`
    paper: Mapping[str, float] = {}  # TrainedRow by the authors, on their own data
    against: tuple[str, ...] = ()  # The names of the rows that it is compared with


class Table(NamedTuple):
    """A titled comparison of model variants."""

    title: str
    explanation: str
    rows: Sequence[TableRow]


# The rows that are not a model's default form: the model, and the switches that differ.
SWITCHED: dict[str, tuple[str, dict[str, bool | str]]] = {
    "ppl-yolo": ("ppl-yolo-fc", {"fc_attention": False, "carafe": False, "mpdiou": False}),
    "ppl-yolo-f": ("ppl-yolo-fc", {"carafe": False, "mpdiou": False}),
    "ppl-yolo-fc-no-mpdiou": ("ppl-yolo-fc", {"mpdiou": False}),
    "capan-no-eca": ("capan", {"eca": "none"}),
    "capan-eca-i": ("capan", {"eca": "I"}),
    "capan-eca-iii": ("capan", {"eca": "III"}),
    "capan-no-dfl": ("capan", {"dfl": False}),
    "fcos-dfl": ("fcos", {"dfl": True}),
}


def _from_percent(names: Sequence[str], percentages: Sequence[float]) -> dict[str, float]:
    return {name: value / 100 for name, value in zip(names, percentages, strict=False)}


def _ppl(
    precision: float, recall: float, map50: float, millions: float, gflops: float, fps: float
) -> dict[str, float]:
    """This paper counts YOLOv9 with its auxiliary branch, which is the training form."""
    scores = _from_percent(("precision", "recall", "map50"), (precision, recall, map50))
    return scores | {"training_params": millions * 1e6, "training_gflops": gflops, "fps": fps}


def _capan(*percentages: float, fps: float | None = None) -> dict[str, float]:
    scores = _from_percent(("map50_95", "map50", "ap50_fire", "ap50_smoke"), percentages)
    return scores | ({"fps": fps} if fps else {})


def _against(baseline: str, title: str, explanation: str, rows: list[TableRow]) -> Table:
    """A table in which each other row is compared with one baseline."""
    compared = [row if row.name == baseline else row._replace(against=(baseline,)) for row in rows]
    return Table(title, explanation, compared)


_PPL_YOLO_FC = _ppl(97.36, 84.91, 96.49, 28.12, 112.97, 36.33)

TABLES: dict[Study, list[Table]] = {
    "ablation": [
        Table(
            "PPL-YOLO-F-C, Table 3",
            "Each row adds one change to the row above it. The last row is PPL-YOLO-F-C.",
            [
                TableRow("YOLOv9m", "yolov9m", _ppl(92.59, 87.36, 93.49, 32.55, 130.72, 29.50)),
                TableRow(
                    "+ PP-LCNet", "ppl-yolo", _ppl(83.79, 76.04, 84.72, 19.53, 83.901, 59.49), ("yolov9m",)
                ),
                TableRow(
                    "+ FCAttention",
                    "ppl-yolo-f",
                    _ppl(91.20, 79.61, 89.00, 27.12, 104.90, 27.79),
                    ("ppl-yolo",),
                ),
                TableRow(
                    "+ CARAFE",
                    "ppl-yolo-fc-no-mpdiou",
                    _ppl(94.32, 80.43, 95.46, 28.12, 112.97, 35.35),
                    ("ppl-yolo-f",),
                ),
                TableRow("+ MPDIoU", "ppl-yolo-fc", _PPL_YOLO_FC, ("ppl-yolo-fc-no-mpdiou", "yolov9m")),
            ],
        ),
        Table(
            "CAPAN, Table 5",
            "ECA sits before the neck's two passes (I), between them (II) or after them (III).",
            [
                TableRow("No ECA", "capan-no-eca"),
                TableRow("ECA at I", "capan-eca-i", _capan(51.3, 82.7), ("capan-no-eca",)),
                TableRow(
                    "ECA at II", "capan", _capan(52.5, 83.4), ("capan-no-eca", "capan-eca-i", "capan-eca-iii")
                ),
                TableRow("ECA at III", "capan-eca-iii", _capan(52.2, 82.1), ("capan-no-eca",)),
            ],
        ),
        Table(
            "CAPAN, Table 6",
            "As in the paper, ECA comes with the CAPAN neck in place of FCOS's feature pyramid.",
            [
                TableRow("FCOS", "fcos", _capan(47.5, 78.2)),
                TableRow("+ ECA", "capan-no-dfl", _capan(51.8, 80.3), ("fcos",)),
                TableRow("+ DFL", "fcos-dfl", _capan(52.1, 81.7), ("fcos",)),
                TableRow("+ ECA + DFL", "capan", _capan(52.5, 83.4), ("fcos",)),
            ],
        ),
    ],
    "comparison": [
        _against(
            "ppl-yolo-fc",
            "PPL-YOLO-F-C, Table 4",
            "The paper's peers and minefire-nano, each against the paper's model.",
            [
                TableRow("Faster R-CNN", "faster-rcnn", _ppl(81.62, 80.86, 83.76, 128.55, 247.76, 15.60)),
                TableRow("YOLOv5m", "yolov5m", _ppl(94.07, 82.77, 94.91, 34.63, 126.78, 32.52)),
                TableRow("YOLOv7", "yolov7", _ppl(92.48, 81.34, 91.42, 35.79, 136.67, 31.62)),
                TableRow("YOLOv8m", "yolov8m", _ppl(92.59, 87.36, 94.49, 32.45, 140.72, 33.14)),
                TableRow("PPL-YOLO-F-C", "ppl-yolo-fc", _PPL_YOLO_FC),
                TableRow("minefire-nano", "minefire-nano"),
            ],
        ),
        _against(
            "capan",
            "CAPAN, Table 4",
            "The paper's peers and minefire-nano, each against the paper's model.",
            [
                TableRow("Faster R-CNN", "faster-rcnn", _capan(26.8, 62.5, 58.1, 67.7, fps=7)),
                TableRow("SSD", "ssd", _capan(28.1, 63.2, 62.5, 63.5, fps=23)),
                TableRow("YOLOv3", "yolov3", _capan(28.9, 63.5, 63.4, 68.1, fps=30)),
                TableRow("YOLOv4", "yolov4", _capan(33.4, 72.1, 68.2, 76.9, fps=28)),
                TableRow("YOLOv5m", "yolov5m", _capan(46.7, 76.9, 70.1, 83.7, fps=55)),
                TableRow("EfficientDet", "efficientdet", _capan(36.9, 70.8, 61.7, 80.5, fps=26)),
                TableRow("FCOS", "fcos", _capan(47.5, 78.2, 69.2, 87.2, fps=36)),
                TableRow("CAPAN", "capan", _capan(52.5, 83.4, 77.5, 89.3, fps=33)),
                TableRow("minefire-nano", "minefire-nano"),
            ],
        ),
        _against(
            "minefire-nano",
            "Small models",
            "In neither paper: the detectors that would run on a CPU node.",
            [
                TableRow("YOLO11n", "yolo11n"),
                TableRow("YOLO26n", "yolo26n"),
                TableRow("minefire-nano", "minefire-nano"),
            ],
        ),
    ],
}


def row_names(study: Study) -> list[str]:
    """Each once, though tables share rows."""
    return list(dict.fromkeys(row.name for table in TABLES[study] for row in table.rows))
