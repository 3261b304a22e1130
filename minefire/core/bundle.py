"""A bundle is a folder with `manifest.json`, an ONNX file for each precision, and probe frames.

Every ONNX file takes `image`, uint8 [1, height, width, 3] with blue first, and gives `boxes`,
float32 [1, N, 4] in input pixels, and `scores`, float32 [1, N, classes].
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from minefire.core.confirmation import Confirmation
from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file, write_atomically
from minefire.core.formats import refuse_newer_format
from minefire.core.settings import Settings, validated

FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"
BUNDLE_PATH = "artifacts/bundle"  # In a registered model
MAX_MANIFEST_BYTES = 1 << 20
MAX_FILE_BYTES = 2 << 30

Precision = Literal["fp32", "fp16", "int8"]
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
Score = Annotated[float, Field(ge=0, le=1)]


class BundleFile(Settings):
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int = Field(ge=0, le=MAX_FILE_BYTES)


class Preprocessing(Settings):
    size: int = Field(ge=32, le=4096, description="The long side of the network's input")
    multiple: int = Field(ge=1, le=4096, description="Each side is padded up to a multiple of this")


class Postprocessing(Settings):
    nms_iou: Score = 0.45
    box_voting: bool = True


class ShippedPrecision(Settings):
    file: FileName
    metrics: dict[str, float] = Field(description="Scores on the validation split")


class Probe(Settings):
    file: FileName
    detections: list[Detection]


class ShippedVerifier(Settings):
    """A second detector of the same classes, which is asked only about the first one's candidates."""

    file: FileName
    precision: Precision
    preprocessing: Preprocessing
    probes: list[Probe]
    metrics: dict[str, float] = Field(description="Its own scores on the validation split")
    thresholds: dict[str, Score]
    verified_metrics: dict[str, float] = Field({}, description="The same for both models' boxes together")
    verified_thresholds: dict[str, Score] = {}


class Lineage(Settings):
    data_hash: str
    code_version: str
    parameters: dict[str, Any]


class Manifest(Settings):
    format_version: int = FORMAT_VERSION
    model: str
    classes: tuple[str, ...] = Field(min_length=1)
    quiet_classes: tuple[str, ...] = Field((), description="Classes that are detected but raise no alarm")
    preprocessing: Preprocessing
    postprocessing: Postprocessing = Postprocessing()
    thresholds: dict[str, Score]
    precisions: dict[Precision, ShippedPrecision]
    probes: list[Probe]
    verifier: ShippedVerifier | None = None
    confirmation: Confirmation | None = Field(None, description="Without one, minefire's default serves")
    files: dict[FileName, BundleFile] = Field(max_length=64)
    lineage: Lineage

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if set(self.thresholds) != set(self.classes):
            raise ValueError("each class needs one threshold")
        if not set(self.quiet_classes) < set(self.classes):
            raise ValueError("quiet_classes must be some of the classes, and leave one that alarms")
        if "fp32" not in self.precisions:
            raise ValueError("the fp32 model is missing")
        used = {shipped.file for shipped in self.precisions.values()} | {probe.file for probe in self.probes}
        if self.verifier:
            used |= {self.verifier.file, *(probe.file for probe in self.verifier.probes)}
            if (
                not set(self.verifier.thresholds)
                == set(self.verifier.verified_thresholds)
                == set(self.classes)
            ):
                raise ValueError("each class needs one threshold of the verifier")
        if unhashed := used - set(self.files):
            raise ValueError(f"no hash for {', '.join(sorted(unhashed))}")
        return self

    @property
    def alarm_thresholds(self) -> dict[str, float]:
        """The thresholds of the classes that alarm."""
        return {name: score for name, score in self.thresholds.items() if name not in self.quiet_classes}

    def save(self, folder: Path) -> None:
        write_atomically(folder / MANIFEST_NAME, self.model_dump_json(indent=2) + "\n")


def parse_manifest(content: bytes, origin: Path | str) -> Manifest:
    if len(content) > MAX_MANIFEST_BYTES:
        raise MinefireError(f"{origin}: larger than the limit of {MAX_MANIFEST_BYTES:,} bytes")
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise MinefireError(f"{origin}: not valid JSON: {error}") from None
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise MinefireError(f"{origin}: not a bundle manifest: it has no format_version")
    refuse_newer_format(version, FORMAT_VERSION, origin)
    return validated(Manifest, fields, origin)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_NAME
    if not path.is_file():
        raise MinefireError(f"{folder}: not a bundle: it has no {MANIFEST_NAME}")
    with path.open("rb") as manifest:
        return parse_manifest(manifest.read(MAX_MANIFEST_BYTES + 1), path)


def describe_file(path: Path) -> BundleFile:
    return BundleFile(sha256=sha256_file(path), size=path.stat().st_size)


def verify_file(path: Path, expected: BundleFile) -> None:
    if not path.is_file():
        raise MinefireError(f"{path}: missing from the bundle. Fetch the bundle again.")
    if path.stat().st_size != expected.size or sha256_file(path) != expected.sha256:
        raise MinefireError(f"{path}: does not match its SHA-256 in the manifest. Fetch the bundle again.")


def verify_bundle(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    for name, expected in manifest.files.items():
        verify_file(folder / name, expected)
    return manifest


def bundle_hash(folder: Path) -> str:
    """A bundle's identity: the hash of its manifest, which holds the hash of everything else."""
    return hashlib.sha256((folder / MANIFEST_NAME).read_bytes()).hexdigest()
