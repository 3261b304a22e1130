"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with shapes in percent of the upright image."""

from typing import Any
from urllib.parse import unquote

from minefire.core.images import IMAGE_SUFFIXES
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import ImageLabels, LabelBox, LabelError, no_area, number
from minefire.data.reading.parsing import coordinates, mapping, objects
from minefire.data.reading.shapes import Box, ellipse_box, enclosing_box, rotated_box

Fields = dict[str, Any]


def is_label_studio(document: Any) -> bool:
    task = mapping(document[0]) if isinstance(document, list) and document else {}
    return "annotation_id" in task or (
        isinstance(task.get("data"), dict)
        and bool(task.keys() & {"annotations", "completions", "predictions"})
    )


def read_label_studio(document: list[Any], file: str, found: FoundLabels) -> None:
    for place, task in enumerate(objects(document, "tasks"), 1):
        path = _image_path(mapping(task.get("data")) or task, place)
        if "annotation_id" in task:
            annotations = [_from_json_min(task)] if task["annotation_id"] is not None else []
        else:
            annotations = objects(task.get("annotations") or task.get("completions") or [], "annotations")
        submitted = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
        predictions = task.get("predictions")
        # Some exports give only the predictions' ids.
        drafts = [each for each in predictions if mapping(each)] if isinstance(predictions, list) else []
        with found.entry(file, path) as labels:
            # A task that nobody submitted is a draft, with or without boxes, and so never a negative.
            labels.submitted, labels.model_labelled = bool(submitted), not submitted
            if submitted or drafts:
                chosen = _choose(submitted, labels) if submitted else drafts[-1]
                _read_results(objects(chosen.get("result") or [], "result"), labels)


def _image_path(data: Fields, place: int) -> str:
    """From an upload's path, a local file's `?d=` address or a URL."""
    paths = {
        key: unquote(value.partition("?d=")[2] or value.partition("?")[0])
        for key, value in data.items()
        if isinstance(value, str)
    }
    images = [path for path in paths.values() if path.lower().endswith(tuple(IMAGE_SUFFIXES))]
    if "image" not in paths and len(images) != 1:
        raise LabelError(f"task {place} must name one image")
    return paths["image"] if "image" in paths else images[0]


def _from_json_min(task: Fields) -> Fields:
    """JSON-MIN puts each control's values beside the task's data, and a lone choice as plain text."""
    lists = [value for value in task.values() if isinstance(value, list)]
    results = [each | {"value": each} for values in lists for each in values if isinstance(each, dict)]
    choices = [value for value in task.values() if isinstance(value, str)]
    choices += [each for value in task.values() for each in _names(mapping(value))]
    return {"result": [*results, {"value": {"choices": choices}}]}


def _choose(submitted: list[Fields], labels: ImageLabels) -> Fields:
    candidates = [each for each in submitted if each.get("ground_truth")] or submitted
    if len(candidates) > 1:
        if len({bool(each.get("result")) for each in candidates}) > 1:
            raise LabelError("one of its annotations is empty and another is not. Delete the wrong one.")
        labels.mends.append("took the latest of several annotations")
    return max(reversed(candidates), key=lambda each: str(each.get("updated_at") or each.get("created_at")))


def _names(value: Fields) -> list[str]:
    lists = (names for key, names in value.items() if key.endswith("labels") or key == "choices")
    return [str(name).strip() for names in lists if isinstance(names, list) for name in names]


def _read_results(results: list[Fields], labels: ImageLabels) -> None:
    # With separate <Rectangle> and <Labels> tags a region has two results, and one has no label.
    named = {str(result.get("id")) for result in results if _names(mapping(result.get("value")))}
    for result in results:
        value = mapping(result.get("value"))
        is_region, names = bool(value.keys() & {"x", "points", "rle"}), _names(value)
        if not is_region:
            labels.tags += names
            continue
        if not names and (result.get("id") is None or str(result["id"]) not in named):
            raise LabelError("a region has no label")
        if "choices" in value and sum(other.get("id") == result.get("id") for other in results) > 1:
            continue  # An attribute of a region
        if number(result.get("image_rotation") or 0, "`image_rotation`") % 360:
            raise LabelError("was drawn on a rotated view (`image_rotation`). Rotate it back, and update it.")
        labels.state_size(result.get("original_width"), result.get("original_height"))
        size = labels.stated_size if labels.stated_size and min(labels.stated_size) > 0 else None
        box = _box(value, size)
        labels.boxes += [
            LabelBox(name, box, normalised=size is None) if box else no_area(name, "brush or key point")
            for name in names
        ]


def _box(value: Fields, size: tuple[float, float] | None) -> Box | None:
    """In pixels of `size`, or in fractions without one."""
    across, down = (side / 100 for side in size or (1, 1))
    rotation = number(value.get("rotation") or 0, "`rotation`")
    if rotation and size is None:
        raise LabelError("a rotated shape needs `original_width` and `original_height`")

    def pair(first: str, second: str) -> tuple[float, float]:
        return number(value.get(first), f"`{first}`") * across, number(
            value.get(second), f"`{second}`"
        ) * down

    if "points" in value:
        x1, y1, x2, y2 = enclosing_box(coordinates(value["points"]))
        return x1 * across, y1 * down, x2 * across, y2 * down
    if "radiusX" in value:
        return ellipse_box(*pair("x", "y"), *pair("radiusX", "radiusY"), rotation)
    if "height" in value:
        (x, y), (width, height) = pair("x", "y"), pair("width", "height")
        return rotated_box((x, y, x + width, y + height), rotation, pivot=(x, y))
    return None
