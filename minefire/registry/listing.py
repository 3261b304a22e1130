"""The versions of a registered model, for `minefire registry list`."""

from typing import Any

from minefire.registry.aliases import HISTORY
from minefire.registry.store import Registry, Version

_TEXT_TAGS = ("model", "verdict", "reasons", "bundle_hash", "data_hash", "code_version")
_NUMBER_TAGS = ("val_map50", "latency_ms")


def describe_versions(registry: Registry) -> list[dict[str, Any]]:
    aliases = registry.aliases()
    return [_describe(version, aliases) for version in registry.versions()]


def _describe(version: Version, aliases: dict[str, int]) -> dict[str, Any]:
    tags = version.tags
    return {
        "version": version.number,
        "aliases": sorted(alias for alias, number in aliases.items() if number == version.number),
        **{key: tags.get(key) for key in _TEXT_TAGS},
        **{key: float(tags[key]) if key in tags else None for key in _NUMBER_TAGS},
        "history": [
            {"time": key.removeprefix(HISTORY), "event": tags[key]}
            for key in sorted(tags)
            if key.startswith(HISTORY)
        ],
    }


def format_versions(name: str, versions: list[dict[str, Any]]) -> str:
    lines = [name if versions else f"{name} has no versions yet."]
    for row in versions:
        title = " ".join(
            [f"Version {row['version']}: {row['model']}", *(f"@{alias}" for alias in row["aliases"])]
        )
        lines += ["", title]
        if row["val_map50"] is not None:
            lines.append(f"  mAP50 {row['val_map50']:.3f} on val, {row['latency_ms']} ms a frame")
        moves = [f"  {move['time'][:19]}Z {move['event']}" for move in row["history"]]
        lines += moves or [f"  {row['verdict']}: {row['reasons']}" if row["verdict"] else "  not judged"]
    return "\n".join(lines)
