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
    page_port: Annotated[int, typer.Option(min=1, max=65535, help="Of the page for fleet.nodes.")] = 8090,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its key, unless that file holds it.")
    ] = None,
) -> None:
    """Start MLflow, Prefect, a worker and the site's page for this workspace, and retrain on its schedule."""
    from minefire.cli.commands.fleet import registered_hash
    from minefire.flows.serve import serve as serve_workspace
    from minefire.pipeline.processes.children import exit_on_termination
    from minefire.pipeline.processes.servers import Address
    from minefire.pipeline.processes.tls import load_certificate
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.workspace import PARAMS, require_workspace

    require_workspace()
    if key and not certificate:
        raise typer.BadParameter("needs --certificate", param_hint="--key")
    tls = load_certificate(certificate, key or certificate) if certificate else None
    exit_on_termination()
    with suppress(KeyboardInterrupt):
        mlflow, prefect, page = (Address(host, port, tls) for port in (mlflow_port, prefect_port, page_port))
        serve_workspace(load_params(PARAMS), mlflow, prefect, page, registered_hash)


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
