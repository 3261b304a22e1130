"""Turns one image's labels into boxes of our classes, in pixels of the upright image."""

from collections.abc import Sequence
from pathlib import Path

from minefire.data.reading.classes import ClassMatcher
from minefire.data.reading.geometry import fit_boxes
from minefire.data.reading.labels import ImageLabels, LabelBox, LabelError
from minefire.data.reading.shapes import Box
from minefire.data.settings import SourceSettings


class BoxReader:
    """Reads the labels of one source's images, and collects the class names that it cannot match."""

    def __init__(self, settings: SourceSettings, classes: Sequence[str], folder: Path) -> None:
        self.matcher = ClassMatcher(classes, settings.class_map)
        self.unknown: dict[str, str] = {}  # Where each unknown class is first used
        self._wanted = {name: classes.index(name) for name in settings.labels_only or classes}
        self._negatives, self._folder = settings.negatives, folder

    def read(self, labels: ImageLabels, image: str, width: int, height: int) -> tuple[list[Box], list[int]]:
        """The boxes and their class ids. Each mend is noted in `labels`."""
        if labels.error:
            raise labels.error
        labels.boxes = [
            LabelBox(name, *box[1:]) for box in labels.boxes if (name := self._match(box, labels))
        ]
        for tag in labels.tags:
            name = self.matcher.match(tag)
            if name in self._wanted and all(box.name != name for box in labels.boxes):
                raise LabelError(f"{image} is tagged {tag!r}, but has no box of it. Draw one.")
        if self._negatives and labels.boxes and not labels.model_labelled:
            raise LabelError("has a box, but its source is declared as negatives", labels.boxes[0].line)
        boxes = [] if self._negatives else fit_boxes(labels, width, height, self._folder, image)
        distinct = dict.fromkeys((self._wanted[each.name], each.box) for each in boxes)
        labels.mends += ["removed a repeated row"] * (len(boxes) - len(distinct))
        return [box for _, box in distinct], [class_id for class_id, _ in distinct]

    def _match(self, box: LabelBox, labels: ImageLabels) -> str | None:
        ours = self.matcher.match(box.name)
        if ours is None:
            self.unknown.setdefault(box.name, labels.file + (f", line {box.line}" if box.line else ""))
        elif ours not in self._wanted:
            labels.mends.append(f"dropped a box of class {box.name!r}, as asked")
        return ours if ours in self._wanted else None
