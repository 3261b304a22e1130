"""Matches a source's class names to ours."""

import difflib
import json
import shlex
from collections.abc import Mapping, Sequence
from functools import cache

from minefire.core.errors import MinefireError
from minefire.data.reading.listing import fold
from minefire.data.settings import DEFAULT_CLASSES, DROP, SourceSettings

_SYNONYMS = {
    "fire": "fires flame flames feu feuer fogo fuego огонь 火 火焰 明火",
    "smoke": "smokes fumaça fumée humo rauch дым 烟 烟雾",
}
_MEANING = {word: meaning for meaning, words in _SYNONYMS.items() for word in words.split()}


def _plain(name: str) -> str:
    return fold(name).strip()


def canonical(name: str) -> str:
    return _MEANING.get(_plain(name), _plain(name))


class ClassMatcher:
    """Gives our name for a source's class, `DROP`, or None if only the user can say."""

    def __init__(self, classes: Sequence[str], class_map: Mapping[str, str]) -> None:
        exact = {_plain(name): name for name in classes} | {_plain(key): to for key, to in class_map.items()}
        by_meaning = {canonical(name): name for name in classes}
        if by_meaning.keys() <= set(DEFAULT_CLASSES):  # Asking for fire alone says to drop smoke.
            by_meaning = dict.fromkeys(DEFAULT_CLASSES, DROP) | by_meaning
        self.match = cache(lambda name: exact.get(_plain(name)) or by_meaning.get(canonical(name)))


def explain_unknown(
    source: SourceSettings, classes: Sequence[str], first_uses: Mapping[str, str], is_source: bool = True
) -> str:
    """The error for classes that need mapping, with the lines to add."""
    lines, proposed = [], dict(source.class_map)
    for name, place in first_uses.items():
        if name.isdecimal():
            lines.append(f"{place}: nothing says what class {name} is, in a data.yaml or a classes.txt.")
            proposed[name] = "CLASS"
        else:
            lines.append(f"{place}: the class {name!r} is not one of {', '.join(classes)}.")
            proposed[name] = next(iter(difflib.get_close_matches(_plain(name), classes, 1, 0.75)), "CLASS")
    options = " ".join(f"--map {shlex.quote(f'{name}={to}')}" for name, to in proposed.items())
    lines += [f"Map each to {', '.join(classes)} or {DROP}. On the command line, add", f"  {options}"]
    if is_source:
        lines += [
            "In a workspace, give the source these lines in params.yaml, under data.sources:",
            f"    - path: {json.dumps(source.path, ensure_ascii=False)}",
            "      class_map:",
            *(f"        {json.dumps(name, ensure_ascii=False)}: {to}" for name, to in proposed.items()),
            "To learn it as a class of its own, add it to --classes, or to data.classes in params.yaml.",
        ]
    return "\n".join(lines)


def check_alarm_roles(classes: Sequence[str], alarming: Sequence[str], quiet: Sequence[str]) -> None:
    """Fire and smoke alarm. For any other class either guess does harm, so the user must say."""
    for name in (*alarming, *quiet):
        if name not in classes:
            raise MinefireError(f"{name!r} is not one of --classes. List all the classes there.")
        if name in alarming and name in quiet:
            raise MinefireError(f"{name!r} is in both --alarm-classes and --quiet-classes. Choose one.")
    others = [name for name in classes if canonical(name) not in DEFAULT_CLASSES]
    if undeclared := [name for name in others if name not in (*alarming, *quiet)]:
        if_alarming, if_quiet = (shlex.quote(",".join([*said, *undeclared])) for said in (alarming, quiet))
        raise MinefireError(
            f"Should {' and '.join(undeclared)} raise an alarm? If so, say --alarm-classes {if_alarming}. "
            f"If not, say --quiet-classes {if_quiet}."
        )
    if classes and set(quiet) == set(classes):
        raise MinefireError("--quiet-classes lists every class, so the model would never alarm.")
