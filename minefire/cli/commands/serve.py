"""`minefire serve` and `minefire worker`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs MINEFIRE_PASSWORD.")
    ] = "127.0.0.1",
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    prefect_port: Annotated[int, typer.Option(min=1, max=65535)] = 4200,
) -> None:
    """Start MLflow, Prefect and a worker for this workspace, and retrain on its schedule."""
    from minefire.flows.serve import serve as serve_workspace
    from minefire.pipeline.processes.children import exit_on_termination
    from minefire.pipeline.processes.servers import Address
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.workspace import PARAMS, require_workspace

    require_workspace()
    exit_on_termination()
    with suppress(KeyboardInterrupt):
        serve_workspace(load_params(PARAMS), Address(host, mlflow_port), Address(host, prefect_port))


@app.command()
def worker(
    pool: Literal["cpu", "gpu"],
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The worker's own, for data and checkpoints.")
    ],
) -> None:
    """Train models for a `minefire serve` on another machine."""
    from minefire.flows.serve import work
    from minefire.pipeline.processes.children import exit_on_termination

    exit_on_termination()
    with suppress(KeyboardInterrupt):
        work(pool, folder)
