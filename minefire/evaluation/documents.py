"""Writes the HTML, CSV and JSON files of a report."""

import base64
import csv
import io
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from minefire.core.files import write_atomically
from minefire.core.images import encode_jpeg

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_page(path: Path, package: str, template: str, **content: Any) -> None:
    """Renders one of `package`'s templates. Styles and images are embedded, so the file stands alone."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("minefire.evaluation")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters |= {
        "percent": percent,
        "embed": _data_address,
        "jpeg": lambda pixels: encode_jpeg(pixels, 75),
    }
    content["written"] = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    # A file name need not be valid Unicode.
    write_atomically(path, pages.get_template(template).render(content).encode(errors="replace"))


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.1f}"


def _data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def write_json(path: Path, document: Any) -> None:
    write_atomically(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    write_atomically(path, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"  # A spreadsheet would run it.
    return round(value, 6) if isinstance(value, float) else value
