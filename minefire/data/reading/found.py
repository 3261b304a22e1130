"""Collects what one format's reader finds, and pairs each set of labels with its image."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from posixpath import basename

from minefire.data.dataset import Split
from minefire.data.reading.labels import Fault, ImageLabels, LabelError
from minefire.data.reading.listing import DRAFTS_FOLDER, Listing, fold, stem


@dataclass
class FoundLabels:
    """A source's labels in one format, by image."""

    format: str
    listing: Listing
    labels: dict[str, ImageLabels] = field(default_factory=dict)
    orphans: list[tuple[str, Fault]] = field(default_factory=list)  # Labels with no image, by its stem
    unread: list[Fault] = field(default_factory=list)  # Files that look like labels and were not read
    notes: list[str] = field(default_factory=list)
    splits: dict[Split, set[str]] = field(default_factory=dict)
    class_names: set[str] = field(default_factory=set)  # Listed by the source, whether used or not

    @contextmanager
    def entry(self, file: str, written: str, split: Split | None = None) -> Iterator[ImageLabels]:
        """Labels to fill in for the image at the path `written` in a file that labels many."""
        images = self.listing.resolve(written, file, split)
        if not images:
            self.add_orphan(file, written)
        if split:
            self.splits.setdefault(split, set()).update(images)
        with self._labels(file, images, f"{written}: ") as labels:
            yield labels

    @contextmanager
    def sidecar(self, file: str, written: str = "") -> Iterator[ImageLabels]:
        """Labels to fill in from a file for one image. Its own name outranks the one `written` in it."""
        images, name = self.listing.images_for(file), basename(written.replace("\\", "/"))
        if len(images) > 1:
            images = [image for image in images if fold(basename(image)) == fold(name)] or images
        if not images and name:
            named, path = self.listing.resolve(written, file), self.listing.root / file
            images = [image for image in named if not path.with_stem(stem(image)).exists()]
        if not images:
            self.add_orphan(file)
        with self._labels(file, images) as labels:
            yield labels

    def add_orphan(self, file: str, written: str | None = None) -> None:
        wanted = "of the same name" if written is None else f"named {written!r}"
        cause = f"there is no JPEG, PNG or other image {wanted}. Restore it, or remove its labels."
        name = basename((written or file).replace("\\", "/"))
        self.orphans.append((stem(name) or name, Fault(file, cause)))

    @contextmanager
    def _labels(self, file: str, images: list[str], prefix: str = "") -> Iterator[ImageLabels]:
        """A `LabelError` in the block makes these images unusable, and no others."""
        labels = ImageLabels(file, model_labelled=DRAFTS_FOLDER in file.split("/"))
        try:
            yield labels
        except LabelError as error:
            labels.error = LabelError(prefix + error.cause, error.line)
        if len(images) > 1:
            cause = f"it could label {' or '.join(images[:3])}. Give each image a name of its own."
            labels.error = LabelError(prefix + cause)
        for image in images:
            self._add(image, labels)

    def _add(self, image: str, labels: ImageLabels) -> None:
        """Confirmed labels replace a draft. Any other two files for one image must agree."""
        known = self.labels.setdefault(image, labels)
        if known is labels:
            return
        if known.model_labelled != labels.model_labelled:
            self.labels[image] = labels if known.model_labelled else known
        elif labels.error or sorted(b[:2] for b in known.boxes) != sorted(b[:2] for b in labels.boxes):
            known.error = disagreement(labels, image)


def disagreement(other: ImageLabels, image: str) -> LabelError:
    return LabelError(f"{other.file} has other labels for {image}. Remove one of the two.")
