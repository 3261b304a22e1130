"""A trained verifier on disk: its ONNX files, its probe frames and `verifier.json`."""

from pathlib import Path
from typing import Self

from minefire.core.bundle import Lineage, Manifest, ShippedVerifier
from minefire.core.files import write_atomically
from minefire.core.formats import refuse_newer_format
from minefire.core.settings import Settings
from minefire.runtime.detector import Detector
from minefire.runtime.engines import Engine, cpu_engine

FORMAT_VERSION = 1
_RECORD_NAME = "verifier.json"


class TrainedVerifier(Settings):
    """`held_out` names, for each calm scene that it learnt from, a verifier that has not seen the scene."""

    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...]
    shipped: ShippedVerifier
    held_out: dict[str, str] = {}

    def save(self, folder: Path) -> None:
        write_atomically(folder / _RECORD_NAME, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        trained = cls.model_validate_json((folder / _RECORD_NAME).read_bytes())
        refuse_newer_format(trained.format_version, FORMAT_VERSION, folder / _RECORD_NAME)
        return trained

    def with_shipped(self, **changes: object) -> Self:
        return self.model_copy(update={"shipped": self.shipped.model_copy(update=changes)})

    def detector(self, folder: Path, file: str | None = None, engine: Engine | None = None) -> Detector:
        """Runs the shipped file, or one of `held_out`, by itself."""
        manifest = Manifest.model_construct(
            model="verifier",
            classes=self.classes,
            preprocessing=self.shipped.preprocessing,
            thresholds=self.shipped.thresholds,
            precisions={},
            probes=self.shipped.probes,
            files={},
            lineage=Lineage(data_hash="", code_version="", parameters={}),
        )
        engine = engine or cpu_engine(folder / (file or self.shipped.file), bulk=True, compile_shapes=False)
        return Detector(folder, manifest, self.shipped.precision, engine)
