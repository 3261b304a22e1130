"""Puts a bundle that the pipeline did not make before the workspace's gate."""

from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.pipeline.data import dataset_clips, validated_dataset
from minefire.pipeline.lineage import open_registry
from minefire.pipeline.settings import load_params
from minefire.pipeline.workspace import DATASET_FILE, PARAMS, ROLLED_BACK, lock_workspace, require_workspace
from minefire.registry.aliases import remember_rollbacks
from minefire.registry.review import review
from minefire.registry.store import Version
from minefire.registry.versions import register_bundle
from minefire.runtime.detector import Detector


def add_bundle(bundle: str) -> Version:
    """Returns its version, with the gate's verdict."""
    require_workspace()
    params, detector = load_params(PARAMS), Detector.load(bundle)
    detector.check_probes()
    alarming = [name for name in params.data.classes if name not in params.quiet_classes]
    if others := [name for name in detector.manifest.alarm_thresholds if name not in alarming]:
        raise MinefireError(
            f"{bundle}: alarms on {', '.join(others)}, but this workspace only on {', '.join(alarming)}. "
            f"Make the bundle with --map or --quiet-classes, or change the classes in {PARAMS}."
        )
    if not DATASET_FILE.exists():
        raise MinefireError(f"{Path.cwd()}: has no data to judge on yet. Run `dvc repro validate`.")
    with lock_workspace(), open_registry(params) as registry:
        dataset, clips = validated_dataset(), list(dataset_clips("val").values())
        number = register_bundle(registry, detector.folder).number
        remember_rollbacks(registry, ROLLED_BACK)
        review(registry, {number: detector.folder}, dataset, clips, params.gate)
        return registry.get(number)
