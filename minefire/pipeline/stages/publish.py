"""Registers the candidates and puts them before the gate. With nothing new it changes nothing."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from minefire.data.settings import CLIPS
from minefire.pipeline.fingerprints import code_fingerprint, files_fingerprint
from minefire.pipeline.lineage import log_lineage
from minefire.pipeline.settings import Params
from minefire.pipeline.summary import RunSummary, summarise
from minefire.pipeline.workspace import (
    BUNDLES,
    COMPARISON,
    MODELS,
    REPORTS,
    ROLLED_BACK,
    VALIDATED,
)
from minefire.registry.aliases import CHAMPION, remember_rollbacks
from minefire.registry.entrants import Entrant, is_reviewed, mark_reviewed
from minefire.registry.store import Registry
from minefire.registry.tracking import TRAINING_PATH, log_metrics, log_report
from minefire.registry.versions import register_bundle


def run(params: Params) -> None:
    with Registry.open(params.registry.name, create=True) as registry:
        bundles = {
            register_bundle(
                registry, BUNDLES / model, partial(_log_run, registry, params, model)
            ).number: BUNDLES / model
            for model in params.candidates
        }
        comparison_run = log_report(registry, "candidates", COMPARISON)
        remember_rollbacks(registry, ROLLED_BACK)
        before = registry.aliases().get(CHAMPION)

        entrants = [Entrant(registry.get(number), folder) for number, folder in bundles.items()]
        conditions = "\n".join(
            [
                VALIDATED.read_text(encoding="utf-8-sig"),
                files_fingerprint([CLIPS]),
                code_fingerprint("publish"),
                params.gate.model_dump_json(),
            ]
        )
        if not is_reviewed(registry, entrants, conditions):
            _review(registry, entrants, params)
            mark_reviewed(registry, entrants, conditions)

        versions = {folder.name: registry.get(number) for number, folder in bundles.items()}
        champion = registry.find(CHAMPION)
        promoted = champion.number if champion and champion.number != before else None
        RunSummary(
            promoted=promoted,
            summary=summarise(params, versions, champion, promoted is not None),
            experiment_id=registry.experiment_id,
            runs={model: version.run_id for model, version in versions.items()}
            | {"comparison": comparison_run},
        ).save_and_print()


def _review(registry: Registry, entrants: list[Entrant], params: Params) -> None:
    # Imported here, because a run with nothing new should not wait for the inference engines.
    from minefire.pipeline.data import validated_dataset
    from minefire.registry.review import review

    review(registry, entrants, validated_dataset(), CLIPS, params.gate)


def _log_run(registry: Registry, params: Params, model: str, run_id: str) -> None:
    history = _read(MODELS / model / "training.json")["history"]
    log_metrics(registry, run_id, [*history, {"exported": _read(REPORTS / model / "metrics.json")}])
    registry.client.log_artifacts(run_id, str(REPORTS / model), "report")
    registry.client.log_artifacts(run_id, str(MODELS / model), TRAINING_PATH)
    log_lineage(registry, run_id, params)


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes()))
