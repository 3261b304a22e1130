"""A data set together with all that was found while preparing it."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from minefire.data.dataset import Dataset, Split
from minefire.data.reading.labels import Fault
from minefire.data.settings import DataSettings
from minefire.data.stored import load_document, save_document

DATASET_NAME = "dataset.json"
FINDINGS_NAME = "findings.json"


class SourceFindings(BaseModel):
    name: str
    path: str
    format: str
    usable: int
    faults: list[Fault]
    mends: dict[str, int]
    notes: list[str]

    @property
    def bad_share(self) -> float:
        return len(self.faults) / max(self.usable + len(self.faults), 1)


class LeakedImage(BaseModel):
    source: str
    name: str
    split: Split


class Findings(BaseModel):
    settings: DataSettings
    sources: list[SourceFindings]
    leaks: list[tuple[LeakedImage, LeakedImage]]  # A held-out image and its twin, as the sources had them
    notes: list[str]
    problems: list[str]  # Each of these stops training.

    def describe(self, faults_shown: int = 5) -> list[str]:
        """All that was set aside, mended or moved, for a person to read."""
        lines = []
        for source in self.sources:
            if source.faults:
                lines.append(f"{source.name}: set aside {len(source.faults):,} ({source.bad_share:.1%})")
                lines += [f"  {fault}" for fault in source.faults[:faults_shown]]
                lines += ["  and more"] * (len(source.faults) > faults_shown > 0)
            lines += [f"{source.name}: {mend} ({count:,}×)" for mend, count in source.mends.items()]
            lines += [f"{source.name}: {note}" for note in source.notes]
        return lines + self.notes


@dataclass(frozen=True)
class PreparedData:
    dataset: Dataset
    findings: Findings

    @property
    def problems(self) -> list[str]:
        return self.findings.problems

    def save(self, folder: Path) -> None:
        self.dataset.save(folder / DATASET_NAME)
        save_document(folder / FINDINGS_NAME, self.findings.model_dump())

    @classmethod
    def load(cls, folder: Path) -> "PreparedData":
        dataset = Dataset.load(folder / DATASET_NAME)
        return cls(dataset, Findings.model_validate(load_document(folder / FINDINGS_NAME)))
