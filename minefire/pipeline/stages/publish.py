"""Registers the candidates and puts them before the gate. With nothing new it changes nothing."""

import hashlib
import json
import logging
from functools import partial

from minefire.core.bundle import bundle_hash, read_manifest
from minefire.core.code_version import code_hash
from minefire.core.errors import MinefireError
from minefire.data.dataset import Dataset
from minefire.pipeline.data import dataset_clips, validated_dataset
from minefire.pipeline.inventory import check_inventory, extend_inventory
from minefire.pipeline.lineage import log_lineage, open_registry
from minefire.pipeline.settings import Params
from minefire.pipeline.summary import RunSummary, summarise
from minefire.pipeline.workspace import BUNDLES, COMPARISON, MODELS, REPORTS, ROLLED_BACK, experiment_name
from minefire.registry.aliases import CHAMPION, champion_label, remember_rollbacks
from minefire.registry.store import Registry
from minefire.registry.tracking import (
    EXPERIMENT_BUNDLE,
    TRAINING_PATH,
    log_metrics,
    log_parameters,
    log_report,
    new_run,
)
from minefire.registry.versions import register_bundle

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    with open_registry(params) as registry:
        if experiment := experiment_name():
            _track_experiment(registry, params, experiment)
        else:
            _publish(registry, params)


def _track_experiment(registry: Registry, params: Params, experiment: str) -> None:
    for model in params.candidates:
        identity, tags = bundle_hash(BUNDLES / model), {"dvc_experiment": experiment, "model": model}
        if not registry.versions(identity):
            tags[EXPERIMENT_BUNDLE] = identity
        with new_run(registry, f"{model}, experiment {experiment}", tags) as run_id:
            log_parameters(registry, run_id, read_manifest(BUNDLES / model).lineage.parameters)
            _log_run(registry, params, model, run_id)
    print(f"The experiment {experiment} is in MLflow. It made no version and moved no alias.")


def _publish(registry: Registry, params: Params) -> None:
    dataset = validated_dataset()
    # DVC skips `validate` for data that it has seen before, which is just what a lost folder can leave.
    if losses := check_inventory(params, dataset):
        raise MinefireError("\n".join(losses))
    extend_inventory(params, dataset)

    numbers = {
        model: register_bundle(registry, BUNDLES / model, partial(_log_run, registry, params, model)).number
        for model in params.candidates
    }
    comparison_run = log_report(registry, "candidates", COMPARISON)
    remember_rollbacks(registry, ROLLED_BACK)
    before = registry.aliases().get(CHAMPION)
    _review_once(registry, numbers, dataset, params)

    versions = {model: registry.get(number) for model, number in numbers.items()}
    champion = registry.find(CHAMPION)
    promoted = champion.number if champion and champion.number != before else None
    for model, version in versions.items():
        log.info(
            "%s is version %d: %s. %s",
            model,
            version.number,
            version.verdict,
            version.tags.get("reasons", ""),
        )
    RunSummary(
        promoted=promoted,
        summary=summarise(params, versions, champion, promoted is not None),
        experiment_id=registry.experiment_id,
        runs={model: version.run_id for model, version in versions.items()} | {"comparison": comparison_run},
    ).save_and_print()


def _review_once(registry: Registry, numbers: dict[str, int], dataset: Dataset, params: Params) -> None:
    """Skips the gate if these versions have met this champion on the same data, code and settings."""
    clips = dataset_clips("val")
    inputs = (
        f"{sorted(numbers.values())} {dataset.digest} {clips} {code_hash('registry.review')} {params.gate}"
    )

    def review_key() -> str:
        return hashlib.sha256(f"{champion_label(registry)} {inputs}".encode()).hexdigest()[:16]

    if all(registry.get(number).tags.get("review") == review_key() for number in numbers.values()):
        return
    from minefire.registry.review import review  # A run with nothing new need not load the engines.

    bundles = {number: BUNDLES / model for model, number in numbers.items()}
    review(registry, bundles, dataset, list(clips.values()), params.gate)
    for number in numbers.values():
        registry.tag(registry.get(number), review=review_key())


def _log_run(registry: Registry, params: Params, model: str, run_id: str) -> None:
    history = json.loads((MODELS / model / "training.json").read_bytes())["history"]
    exported = json.loads((REPORTS / model / "metrics.json").read_bytes())
    log_metrics(registry, run_id, [*history, {"exported": exported}])
    registry.artifacts(run_id).log_artifacts(str(REPORTS / model), "report")
    registry.artifacts(run_id).log_artifacts(str(MODELS / model), TRAINING_PATH)
    log_lineage(registry, run_id, params)
