"""Pascal VOC: one XML file for each image."""

from contextlib import suppress
from posixpath import basename
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from minefire.data.reading.labels import (
    Fault,
    FoundLabels,
    ImageLabels,
    LabelBox,
    LabelError,
    enclosing_box,
    number,
)
from minefire.data.reading.listing import DRAFTS_FOLDER, Listing, ambiguous, fold, no_image

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(listing: Listing) -> FoundLabels:
    found = FoundLabels("Pascal VOC")
    for file in listing.files(".xml"):
        images = listing.images_for(file)
        labels = ImageLabels(file, model_labelled=DRAFTS_FOLDER in file.split("/"))
        try:
            annotation = _parse(listing.read_bytes(file))
            if annotation.tag != "annotation":
                continue
            # People rename images after labelling, so <filename> counts for less than the file's own name.
            stated = (annotation.findtext("filename") or "").strip()
            if len(images) > 1:
                images = [image for image in images if fold(basename(image)) == fold(stated)] or images
            images = images or [
                image for image in listing.resolve(stated, file) if not _has_own_file(listing, file, image)
            ]
            if len(images) != 1:
                raise ambiguous(images) if images else LabelError(no_image())
            _read_objects(annotation, labels)
        except LabelError as error:
            labels.error = error
            if not images:
                found.faults.append(Fault(file, error.cause, error.line))
        for image in images:
            found.add(image, labels)
    return found


def _has_own_file(listing: Listing, beside: str, image: str) -> bool:
    return (listing.root / beside).with_stem(basename(image).rpartition(".")[0]).exists()


def _parse(content: bytes) -> Element:
    try:
        root: Element = fromstring(content.lstrip())
    except ParseError as error:
        cause = str(error).partition(": line")[0]
        raise LabelError(f"not valid XML in UTF-8: {cause}", error.position[0]) from None
    except DefusedXmlException:
        raise LabelError("declares XML entities, which are not allowed") from None
    except (LookupError, ValueError):
        raise LabelError("declares an encoding that cannot be read. Save it as UTF-8.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # Without its namespace
    return root


def _read_objects(annotation: Element, labels: ImageLabels) -> None:
    with suppress(LabelError):  # The image itself has the last word on its size.
        width, height = (number(annotation.findtext(f"size/{side}"), side) for side in ("width", "height"))
        labels.stated_size = (width, height)
    for place, thing in enumerate(annotation.iter("object"), 1):
        name = (thing.findtext("name") or "").strip()
        if not name:
            raise LabelError(f"object {place} has no <name>")
        shapes = [
            [number(box.findtext(corner), f"<{corner}> of object {place}") for corner in _CORNERS]
            for box in thing.findall("bndbox")
        ] or [_polygon(thing, place)]
        for points in shapes:
            labels.boxes.append(LabelBox(name, enclosing_box(points)))
            if len(points) == 4 and tuple(points) != labels.boxes[-1].box:
                labels.mends.append("put a box's corners in order")
        if (thing.findtext("difficult") or "").strip() == "1":
            labels.mends.append("kept a box marked difficult or crowd as an ordinary box")


def _polygon(thing: Element, place: int) -> list[float]:
    tags = [tag for tag in thing.iterfind("polygon//") if tag.tag.startswith(("x", "y"))]
    if len(tags) < 6 or [tag.tag[0] for tag in tags] != ["x", "y"] * (len(tags) // 2):
        raise LabelError(f"object {place} has neither a <bndbox> nor a <polygon>")
    return [number(tag.text, f"<{tag.tag}> of object {place}") for tag in tags]
