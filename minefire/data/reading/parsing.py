"""JSON and XML from users, with each failure as a `LabelError`."""

import json
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from minefire.data.reading.labels import LabelError, number


def parse_json(content: bytes | str, line: int | None = None) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise LabelError(f"not valid JSON: {error.msg}", line or error.lineno) from None
    except RecursionError:
        raise LabelError("nested too deeply", line) from None
    except ValueError as error:
        raise LabelError(f"not valid JSON in UTF-8: {error}", line) from None


def parse_xml(content: bytes) -> Element:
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


def objects(entries: object, section: str, *needed: str) -> list[dict[str, Any]]:
    """Checks that `entries` is a list of JSON objects, each with the `needed` keys."""
    if not isinstance(entries, list):
        raise LabelError(f"`{section}` must be a list")
    for place, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            raise LabelError(f"entry {place} of `{section}` must be an object")
        for key in needed:
            if not isinstance(entry.get(key), str | int | float):
                raise LabelError(f"entry {place} of `{section}` has no `{key}`")
    return entries


def mapping(value: object) -> dict[str, Any]:
    """An optional JSON object."""
    return value if isinstance(value, dict) else {}


def coordinates(points: object) -> list[float]:
    """Flattens [[x, y], ...]."""
    if not (isinstance(points, list) and points and all(isinstance(p, list) and len(p) == 2 for p in points)):
        raise LabelError("`points` must be a list of [x, y] pairs")
    return [number(value, "a value of `points`") for point in points for value in point]
