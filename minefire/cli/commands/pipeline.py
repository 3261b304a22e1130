"""`minefire init`, `minefire run`, `minefire data accept`, and the stages that dvc.yaml calls."""

import logging
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from minefire.cli.commands.data import group as data_commands
from minefire.core.errors import MinefireError

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A folder or zip of labelled images. Repeat for more."),
    ] = None,
    profile: Annotated[
        Literal["demo", "cpu", "paper"] | None,
        typer.Option(help="By default demo without data, paper with a GPU, and otherwise cpu."),
    ] = None,
) -> None:
    """Make a workspace: params.yaml, dvc.yaml and DVC's settings."""
    from minefire.pipeline.scaffold import default_profile, make_workspace, profile_params, source_paths

    sources = source_paths(data or [], folder)
    chosen = profile or default_profile(bool(sources))
    make_workspace(folder, profile_params(chosen, sources))
    print(f"Made a workspace with the {chosen} profile. Its settings are in {folder / 'params.yaml'}.")
    if not sources and chosen != "demo":
        print("List your labelled images there, under data.sources.")
    print(f"\nNext:\n  cd {shlex.quote(str(folder))}\n  minefire run")


@app.command()
def run() -> None:
    """Run the pipeline in this workspace, from labels to a promoted model. It repeats only what changed."""
    from minefire.pipeline.processes.children import exit_on_termination
    from minefire.pipeline.processes.servers import run_flow
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.summary import RunSummary
    from minefire.pipeline.workspace import PARAMS, lock_workspace, require_workspace

    require_workspace()
    load_params(PARAMS)
    exit_on_termination()
    with lock_workspace():
        log.info("Starting the flow.")
        if run_flow() != 0:
            raise typer.Exit(1)
        print(RunSummary.load().summary)


@data_commands.command()
def accept() -> None:
    """In a workspace: accept the drift or the losses that stopped the last run."""
    from minefire.data.dataset import Dataset
    from minefire.pipeline.data import data_state
    from minefire.pipeline.inventory import check_inventory, reset_inventory
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.workspace import DATASET_FILE, PARAMS, lock_workspace, require_workspace
    from minefire.validation import drift
    from minefire.validation.tables import make_tables

    require_workspace()
    with lock_workspace():
        params, dataset = load_params(PARAMS), Dataset.load(DATASET_FILE)
        if not dataset.samples:
            raise MinefireError("The last run found no usable images, so there is nothing to accept.")
        for loss in check_inventory(params, dataset)[:-1]:
            print(loss)
        reset_inventory(params, dataset)
        drift.accept(drift.profile(make_tables(dataset)), data_state(params))
    print(f"Accepted the {len(dataset.samples):,} images that the last run read. Next: minefire run")


@app.command(hidden=True)
def stage(name: str, item: Annotated[str | None, typer.Argument()] = None) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    import importlib
    import pkgutil

    from minefire.pipeline import stages
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.workspace import PARAMS, lock_workspace, require_workspace

    if name not in (known := [module.name for module in pkgutil.iter_modules(stages.__path__)]):
        raise typer.BadParameter(f"choose from {', '.join(known)}", param_hint="NAME")
    require_workspace()
    with lock_workspace():
        params = load_params(PARAMS)
        importlib.import_module(f"{stages.__name__}.{name}").run(params, *filter(None, [item]))
