"""From an Ultralytics `.pt` or ONNX file to a bundle."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from minefire import __version__
from minefire.core.bundle import MAX_FILE_BYTES, Lineage, Manifest, Postprocessing
from minefire.core.bundle_folder import install_bundle, staging_folder
from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file
from minefire.data.dataset import Dataset
from minefire.data.reading.classes import ClassMatcher
from minefire.data.settings import DEFAULT_CLASSES, DROP
from minefire.export.bundle import FP32_FILE, complete_bundle, draft_manifest
from minefire.importer.onnx_graph import OnnxSource
from minefire.importer.pytorch import PyTorchSource

_SOURCES: dict[str, type[PyTorchSource | OnnxSource]] = {".pt": PyTorchSource, ".onnx": OnnxSource}
# Ultralytics' defaults, so that the bundle finds what `yolo predict` does.
_POSTPROCESSING = Postprocessing(nms_iou=0.7, box_voting=False)


def import_bundle(
    file: Path,
    out: Path,
    *,
    classes: Sequence[str] = (),
    quiet_classes: Sequence[str] = (),
    class_map: Mapping[str, str] | None = None,
    image_size: int | None = None,
    load_data: Callable[[Sequence[str]], Dataset] | None = None,
) -> Manifest:
    """`load_data` gets the bundle's classes, and gives images to choose thresholds and precisions on."""
    if file.suffix.lower() not in _SOURCES:
        raise MinefireError(f"{file}: not a .pt or .onnx file.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise MinefireError(f"{file}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
    source = _SOURCES[file.suffix.lower()](file, image_size)
    source_ids = _match_classes(file, source.names, classes, class_map or {})
    dataset = load_data(list(source_ids)) if load_data else None

    folder = staging_folder(out)
    source.write_graph(list(source_ids.values()), folder / FP32_FILE)
    parameters = {"weights": file.name, "sha256": sha256_file(file), "image_size": source.preprocessing.size}
    draft = draft_manifest(
        folder,
        list(source_ids),
        model=file.name,  # With its suffix, so that yolo11n.pt is not taken for the catalogue's model
        quiet_classes=quiet_classes,
        preprocessing=source.preprocessing,
        postprocessing=_POSTPROCESSING,
        lineage=Lineage(data_hash="unknown", code_version=__version__, parameters=parameters),
    )
    manifest = complete_bundle(folder, draft, dataset, ("fp16", "int8"))
    install_bundle(folder, out)
    return manifest


def _match_classes(
    file: Path, names: Any, classes: Sequence[str], class_map: Mapping[str, str]
) -> dict[str, list[int]]:
    """Each of the bundle's classes, with the ids of the model's classes that map to it."""
    wanted = classes or DEFAULT_CLASSES
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    by_name, by_id = ClassMatcher(wanted, class_map), ClassMatcher((), class_map)
    targets = {
        (index, str(name)): by_id.match(str(index)) or by_name.match(str(name)) for index, name in numbered
    }
    if unknown := [name for (_, name), target in targets.items() if target not in (*wanted, DROP)]:
        options = " ".join(f"--map {shlex.quote(f'{name}=CLASS')}" for name in unknown)
        raise MinefireError(
            f"{file}: some of its classes are not {' or '.join(wanted)}. "
            f"Map each to one of those or to {DROP}, or name it in --classes:\n  {options}"
        )
    source_ids = {
        each: [index for (index, _), target in targets.items() if target == each] for each in wanted
    }
    missing = [each for each in wanted if not source_ids[each]]
    if missing and (classes or len(missing) == len(wanted)):
        raise MinefireError(f"{file}: none of its classes maps to {' or '.join(missing)}.")
    return {each: ids for each, ids in source_ids.items() if ids}
