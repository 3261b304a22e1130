"""The outcome of one check."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from minefire.core.errors import MinefireError


class Finding(NamedTuple):
    """What was checked, how it went, and what to do."""

    subject: str
    state: Literal["ok", "note", "problem"]
    detail: str
    fix: str = ""


def attempt(subject: str, check: Callable[[], str], fix: str = "") -> Finding:
    """`check` describes what works, or raises. Most of minefire's errors name their own fix."""
    try:
        return Finding(subject, "ok", check())
    except (MinefireError, OSError) as error:
        return Finding(subject, "problem", str(error), fix)


def format_findings(findings: Iterable[Finding]) -> Iterable[str]:
    for subject, state, detail, fix in findings:
        yield f"{state.upper() if state == 'problem' else state:8} {subject}: {detail}"
        if fix:
            yield f"{'':8} Fix: {fix}"
