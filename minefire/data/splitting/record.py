"""The lasting record of where each image went, so that new data never moves an old scene."""

from dataclasses import dataclass, field
from pathlib import Path

from minefire.data.dataset import Split
from minefire.data.stored import load_document, save_document

RECORD_NAME = "splits.json"


@dataclass
class SplitRecord:
    """Entries outlive their images: one that comes back, under any name, returns to its split."""

    images: dict[str, Split] = field(default_factory=dict)  # By SHA-256
    scenes: dict[str, Split] = field(default_factory=dict)  # By the name of the video or declared scene
    bridges: set[str] = field(default_factory=set)  # Images that look like scenes of two splits

    @classmethod
    def load(cls, state: Path | None) -> "SplitRecord":
        if state is None or not (state / RECORD_NAME).exists():
            return cls()
        document = load_document(state / RECORD_NAME)
        return cls(document["images"], document["scenes"], set(document["bridges"]))

    def save(self, state: Path) -> None:
        save_document(state / RECORD_NAME, vars(self) | {"bridges": sorted(self.bridges)})
