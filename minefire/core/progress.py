"""Progress for people, always on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> "tqdm[Any]":
    """A bar with the time left. Quick jobs show none, and a log file gets few redraws."""
    live = sys.stderr.isatty()
    pace = 0.2 if live else 15
    return tqdm(items, label, delay=max(pace, 1), mininterval=pace, maxinterval=60, leave=False, **options)
