"""What was set aside, mended or moved while preparing a data set."""

from typing import NamedTuple

from pydantic import BaseModel

from minefire.data.dataset import Split
from minefire.data.reading.labels import Fault
from minefire.data.settings import DataSettings


class SourceFindings(BaseModel):
    """What reading one source found."""

    name: str
    path: str
    format: str
    usable: int
    faults: list[Fault]
    mends: dict[str, int]  # How often each mend was made
    mended: list[Fault] = []  # Which files they were made in
    notes: list[str]

    @property
    def bad_share(self) -> float:
        return len(self.faults) / max(self.usable + len(self.faults), 1)


class LeakedImage(BaseModel):
    """An image, with the split that its source gave it."""

    source: str
    name: str
    split: Split


class ImageSplit(NamedTuple):
    """Where an image went. One that was left out has no split."""

    source: str
    image: str
    scene: str
    split: Split | None


class Findings(BaseModel):
    """What reading and splitting all the sources found."""

    settings: DataSettings
    sources: list[SourceFindings]
    leaks: list[tuple[LeakedImage, LeakedImage]]  # A held-out image and its nearest match
    notes: list[str]
    splits: list[ImageSplit] = []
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
