"""CSV files as people and spreadsheets save them."""

import csv
import io
import re

from minefire.data.reading.labels import LabelError
from minefire.data.reading.listing import fold


def parse_table(text: str, *required: str) -> list[dict[str, str]]:
    """The rows under the header, which is the first line that names the `required` columns."""
    for delimiter in ",;\t":
        try:
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            headers = ([re.sub(r"[ -]+", "_", fold(cell).strip()) for cell in row] for row in rows)
            if columns := next((header for header in headers if set(required) <= set(header)), None):
                return [dict(zip(columns, map(str.strip, row), strict=False)) for row in rows if any(row)]
        except csv.Error as error:
            raise LabelError(f"not valid CSV: {error}") from None
    names = " and ".join(f"`{name}`" for name in required)
    raise LabelError(f"its first line must name the column{'s' * (len(required) > 1)} {names}")
