"""`minefire fleet status`, `collect` and `report`, and `minefire account`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from minefire.cli.output import JsonFlag, print_json

if TYPE_CHECKING:
    from minefire.pipeline.settings import Params

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Look after the nodes that params.yaml lists.")
app.add_typer(group, name="fleet")

_DATES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M"]
_REPORT_DAYS = 30


@group.command()
def status(as_json: JsonFlag = False) -> None:
    """Show each node's model, cameras and faults. Exits with 1 if one is silent, faulty or lags."""
    from minefire.fleet.status import fleet_status
    from minefire.fleet.table import describe_fleet

    reports = fleet_status(_params().fleet, Path.cwd(), registered_hash)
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


@group.command()
def report(
    since: Annotated[
        datetime | None,
        typer.Option(formats=_DATES, help=f"In local time. Default: {_REPORT_DAYS} days before --until."),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=_DATES, help="The first moment that is left out. Default: now.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the page and the CSV files.")] = Path(
        "fleet-report"
    ),
    as_json: JsonFlag = False,
) -> None:
    """Report alarms, answers, mutes and unwatched time. Exits with 1 if a node could not be reached."""
    import sys
    from dataclasses import asdict

    from minefire.fleet.report import site_report

    end = min(until or datetime.max, datetime.now())
    start = since or end - timedelta(days=_REPORT_DAYS)
    result = site_report(_params().fleet, Path.cwd(), start.astimezone(), end.astimezone())
    result.write(out)
    for name, error in result.unreachable.items():
        print(f"{name}: its latest events are missing. {error}", file=sys.stderr)
    if as_json:
        print_json(asdict(result))
    else:
        print(f"{result.summary}\n{out / 'report.html'}")
    raise typer.Exit(1 if result.unreachable else 0)


@app.command()
def account(
    name: str,
    role: Annotated[Literal["viewer", "operator"], typer.Option(help="A viewer cannot act.")] = "viewer",
) -> None:
    """Ask for a password, and print a line for the accounts file of a node's or a site's page."""
    from minefire.edge.page.accounts import account_line

    password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    print(account_line(name, role, password))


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


def registered_hash(name: str, alias: str) -> str:
    from minefire.registry.store import Registry

    with Registry.open(name) as registry:
        return registry.get(alias).bundle_hash
