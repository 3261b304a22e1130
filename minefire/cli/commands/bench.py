"""`minefire bench`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.output import JsonFlag, print_json

app = typer.Typer()


class Part(StrEnum):
    ACCURACY = "accuracy"
    TRAINING = "training"
    DETECTION = "detection"
    COMMANDS = "commands"
    CAMERAS = "cameras"


@app.command()
def bench(
    data: Annotated[Path, typer.Option(metavar="PATH", help="A labelled folder or zip.")],
    only: Annotated[list[Part] | None, typer.Option(help="Run this part alone. Repeat for more.")] = None,
    minutes: Annotated[float, typer.Option(min=0.01, help="How long each side trains.")] = 10,
    rounds: Annotated[int, typer.Option(min=1, help="How often each time is taken.")] = 5,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Time this bundle, not a newly trained one.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Footage for the video rows, not a generated fire.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure accuracy and speed beside Ultralytics. Leave the machine alone for about half an hour."""
    from minefire.bench.rows import format_rows
    from minefire.bench.run import describe_machine, run_bench

    rows = run_bench(data, only or list(Part), minutes, rounds, bundle, video)
    if as_json:
        print_json({"machine": describe_machine(), "rows": [row.as_json() for row in rows]})
    else:
        print(f"{describe_machine()}\n\n{format_rows(rows)}")
