"""`minefire fleet status` and `minefire fleet collect`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from minefire.cli.output import JsonFlag, print_json

if TYPE_CHECKING:
    from minefire.pipeline.settings import Params

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Look after the nodes that params.yaml lists.")
app.add_typer(group, name="fleet")


@group.command()
def status(as_json: JsonFlag = False) -> None:
    """Show each node's model, cameras and faults. Exits with 1 if one is silent, faulty or lags."""
    from minefire.fleet.status import fleet_status
    from minefire.fleet.table import describe_fleet

    reports = fleet_status(_params().fleet, Path.cwd(), _registered_hash)
    if as_json:
        print_json([report.model_dump(mode="json") for report in reports])
    else:
        print(describe_fleet(reports))
    raise typer.Exit(0 if all(report.is_healthy for report in reports) else 1)


@group.command()
def collect(as_json: JsonFlag = False) -> None:
    """Download the alarms that operators marked. Exits with 1 if some could not be fetched."""
    from dataclasses import asdict

    from minefire.fleet.collect import collect as collect_from
    from minefire.pipeline.workspace import lock_workspace

    params = _params()
    with lock_workspace():
        collected = collect_from(params.fleet, Path.cwd(), params.data.classes)
    if as_json:
        print_json(asdict(collected))
    else:
        print(collected.summary)
    raise typer.Exit(1 if collected.unreachable or collected.skipped else 0)


def _params() -> "Params":
    from minefire.core.errors import MinefireError
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.workspace import PARAMS, require_workspace

    require_workspace()
    params = load_params(PARAMS)
    if not params.fleet.nodes:
        raise MinefireError(
            f"{PARAMS}: fleet.nodes is empty. Add a line such as `shaft-2: https://10.0.0.5:8080`."
        )
    return params


def _registered_hash(name: str, alias: str) -> str:
    from minefire.registry.store import Registry

    with Registry.open(name) as registry:
        return registry.get(alias).bundle_hash
