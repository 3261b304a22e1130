"""What `minefire run` will need: settings, data, starting weights and the registry."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.data.reading.location import locate
from minefire.data.settings import SourceSettings
from minefire.doctor.findings import Finding, attempt
from minefire.models.catalogue import NANO
from minefire.models.weights import locate_weights
from minefire.pipeline.settings import load_params
from minefire.pipeline.workspace import PARAMS, is_workspace
from minefire.registry.aliases import CHAMPION
from minefire.registry.store import NoRegistryError, Registry, without_credentials
from minefire.runtime.detector import Detector


def _weights(weights: str) -> Finding:
    return attempt("Weights", lambda: f"{weights} is at {locate_weights(weights)}")


def _source(source: SourceSettings) -> str:
    return f"{locate(source, Path.cwd())[0]} is there. `minefire data check` reads it."


def _champion(name: str) -> str:
    detector = Detector.load(f"models:/{name}@{CHAMPION}")
    detector.check_probes()
    return f"{detector.manifest.model} passes its probe frames with {detector.engine}"


def _registry(name: str) -> Iterator[Finding]:
    try:
        with Registry.open(name) as registry:
            champion = registry.find(CHAMPION)
    except NoRegistryError:
        yield Finding("Registry", "note", "there is none yet", "`minefire run` makes it.")
    except MinefireError as error:
        fix = "Start `minefire serve`, or correct or unset MLFLOW_TRACKING_URI."
        yield Finding("Registry", "problem", str(error), fix)
    else:
        yield Finding("Registry", "ok", without_credentials(registry.uri))
        if champion:
            fix = "`minefire run` uploads missing files again; `minefire registry rollback` goes back."
            yield attempt(f"Champion, version {champion.number}", partial(_champion, name), fix)
        else:
            yield Finding("Champion", "note", f"{name} has none", "`minefire registry list` says why.")


def check_workspace() -> Iterator[Finding]:
    if not is_workspace(Path.cwd()):
        yield Finding("Workspace", "note", "this folder is none", "`minefire init DIR` makes one.")
        yield _weights(NANO.recipe.weights)
        return
    try:
        params = load_params(PARAMS)
    except MinefireError as error:
        yield Finding("Settings", "problem", str(error), "Mend it. docs/pipeline.md lists every key.")
        return
    yield Finding("Settings", "ok", f"{PARAMS} trains {', '.join(params.candidates)}")
    fix = f"List your folders of labelled images under data.sources in {PARAMS}."
    if not params.data.sources and not params.generates_scenes:
        yield Finding("Data", "problem", "there is no source", fix)
    for source in params.data.sources:
        yield attempt("Data", partial(_source, source), fix)
    yield from map(
        _weights, sorted({params.recipe(model).weights for model in params.candidates} - {"scratch"})
    )
    yield from _registry(params.registry.name)
