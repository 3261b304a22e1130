"""Moves `champion`, `previous` and `challenger`: one change at a time, and each one on record."""

import getpass
import os
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from minefire.core.errors import MinefireError, TransientError
from minefire.core.files import write_atomically
from minefire.registry.store import Registry, Version

CHAMPION, PREVIOUS, CHALLENGER = "champion", "previous", "challenger"

PROMOTED = "promoted"
WAITING = "awaiting approval"
REFUSED = "refused"
PASSED_OVER = "passed over"
ROLLED_BACK = "rolled back"

HISTORY = "history."  # The prefix of a version's tags that record its moves
MAX_REASON_LENGTH = 2000
MAX_CARD_LENGTH = 5000  # Of MLflow's column

_STATUS = "**Now: "


def promote(registry: Registry, version: Version, reason: str) -> None:
    """Makes `version` the champion, whatever the gate said."""
    with registry.lock():
        _make_champion(registry, version, reason, _person())


def promote_over(
    registry: Registry, version: Version, compared_with: str, reason: str, by: str | None = None
) -> None:
    """Makes `version` the champion if the one that it was compared with still is."""
    with registry.lock():
        if champion_label(registry) != compared_with:
            raise TransientError(
                f"The champion changed after version {version.number} was compared with it. "
                "`minefire run` compares them again."
            )
        _make_champion(registry, version, reason, by or _person())


def approve(registry: Registry, version: Version, reason: str, force: bool) -> None:
    """A person's promotion. Without `force` it needs the gate's consent; the files are always checked."""
    if not force and version.verdict != WAITING:
        raise MinefireError(
            f"Version {version.number} is not awaiting approval. Its verdict is "
            f"`{version.verdict or 'none'}`: {version.tags.get('reasons', 'the gate has not seen it.')} "
            "Add --force to promote it all the same."
        )
    with tempfile.TemporaryDirectory() as scratch:
        registry.download(version, Path(scratch, "bundle"))
    if force:
        promote(registry, version, f"Forced. {reason}")
    else:
        promote_over(registry, version, version.tags["compared_with"], f"Approved. {reason}")


def record_verdict(registry: Registry, version: Version, verdict: str, reasons: str) -> None:
    """Records a verdict that moves no alias, unless a person has moved this version meanwhile."""
    with registry.lock():
        if registry.get(version.number).verdict not in (PROMOTED, ROLLED_BACK):
            registry.tag(version, reasons=reasons[:MAX_REASON_LENGTH], verdict=verdict)
        write_status(registry, version)


def rollback(registry: Registry, reason: str) -> Version:
    """Withdraws the champion for good, and returns the version that takes its place."""
    with registry.lock():
        withdrawn, restored = registry.get(CHAMPION), registry.find(PREVIOUS)
        # The two are the same after someone has gone back by moving `champion` in MLflow's UI.
        if restored is None or restored.number == withdrawn.number:
            raise MinefireError(
                f"There is no earlier champion than version {withdrawn.number} to go back to. "
                "`minefire registry promote VERSION --force` puts another version in its place."
            )
        _record(registry, withdrawn, ROLLED_BACK, reason, _person())
        set_alias(registry, CHAMPION, restored)
        _record(registry, restored, PROMOTED, f"Back in place of version {withdrawn.number}.", _person())
        if registry.aliases().get(CHALLENGER) == withdrawn.number:
            registry.client.delete_registered_model_alias(registry.name, CHALLENGER)
        earlier = registry.find(restored.tags.get("replaced", "none"))
        if earlier and earlier.verdict != ROLLED_BACK:
            set_alias(registry, PREVIOUS, earlier)
        else:
            registry.client.delete_registered_model_alias(registry.name, PREVIOUS)
    return restored


def remember_rollbacks(registry: Registry, ledger: Path) -> None:
    """Keeps the rolled-back bundles in a folder too, so that a rebuilt registry still knows them."""
    for version in registry.versions():
        if not version.bundle_hash.isalnum():
            continue
        entry = ledger / version.bundle_hash
        if version.verdict == ROLLED_BACK:
            if not entry.exists():
                write_atomically(entry, version.tags["reasons"])
        elif version.verdict == PROMOTED:
            entry.unlink(missing_ok=True)
        elif entry.exists():
            registry.tag(version, reasons=entry.read_text(encoding="utf-8-sig"), verdict=ROLLED_BACK)
            write_status(registry, version)


def champion_label(registry: Registry) -> str:
    return str(registry.aliases().get(CHAMPION, "none"))


def set_alias(registry: Registry, alias: str, version: Version) -> None:
    registry.client.set_registered_model_alias(registry.name, alias, str(version.number))


def _make_champion(registry: Registry, version: Version, reason: str, by: str) -> None:
    replaced = registry.find(CHAMPION)
    if replaced and replaced.number == version.number:
        raise MinefireError(f"Version {version.number} is the champion already.")
    if registry.get(version.number).verdict == ROLLED_BACK != version.verdict:
        raise MinefireError(f"Version {version.number} has just been rolled back.")
    if replaced:
        registry.tag(version, replaced=replaced.number)
        set_alias(registry, PREVIOUS, replaced)
    set_alias(registry, CHAMPION, version)
    _record(registry, version, PROMOTED, reason, by)
    if replaced:
        write_status(registry, replaced)


def _record(registry: Registry, version: Version, verdict: str, reason: str, by: str) -> None:
    reason = reason.strip()[:MAX_REASON_LENGTH] or "No reason given."
    moment = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    registry.tag(
        version, **{HISTORY + moment: f"{verdict} by {by}: {reason}"}, reasons=reason, verdict=verdict
    )
    write_status(registry, version)


def write_status(registry: Registry, version: Version) -> None:
    """Puts the version's present state, and a link to its reports, at the top of its card."""
    record = registry.client.get_model_version(registry.name, str(version.number))
    version, champion = Version.of(record), registry.aliases().get(CHAMPION)
    state, reasons = version.verdict or "not judged", version.tags.get("reasons", "")
    if version.verdict == PROMOTED:
        state, reasons = ("champion", reasons) if champion == version.number else ("former champion", "")
    reports = f"#/experiments/{registry.experiment_id}/runs/{version.run_id}/artifacts/report"
    status = f"{_STATUS}{state}**. {escape_markdown(reasons[:400])} [Reports]({reports})"
    card = record.description or ""
    card = card.partition("\n\n")[2] if card.startswith(_STATUS) else card
    registry.client.update_model_version(
        registry.name, str(version.number), f"{status}\n\n{card}"[:MAX_CARD_LENGTH]
    )


def escape_markdown(text: str) -> str:
    """Keeps a name or a reason from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&#!~]", lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))


def _person() -> str:
    return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
