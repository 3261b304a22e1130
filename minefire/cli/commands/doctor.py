"""`minefire doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.output import JsonFlag, print_json

app = typer.Typer()


@app.command()
def doctor(
    node: Annotated[
        Path | None, typer.Argument(metavar="[NODE.yaml]", help="Check this node, not the workspace.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the hardware, engines, weights, registry and cameras. Exits with 1 if there is a problem."""
    from minefire.doctor.findings import Finding, format_findings
    from minefire.doctor.machine import check_machine, has_pipeline

    findings = list(check_machine())
    if node:
        from minefire.doctor.node import check_node

        findings += check_node(node)
    else:
        if has_pipeline():
            from minefire.doctor.workspace import check_workspace

            findings += check_workspace()
        findings.append(Finding("Cameras", "note", "`minefire doctor NODE.yaml` tries a node's"))
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        print("\n".join(format_findings(findings)))
    if any(finding.state == "problem" for finding in findings):
        raise typer.Exit(1)
