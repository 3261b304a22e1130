"""`minefire edge run` and `minefire edge replay`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.output import BundleArgument, JsonFlag, print_json

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Watch cameras on an edge node.")
app.add_typer(group, name="edge")


@group.command()
def run(file: Annotated[Path, typer.Argument(metavar="NODE.yaml", help="The node's settings.")]) -> None:
    """Run a node until it is stopped. SIGHUP reloads its file."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The imports take seconds, and the file is read after them.
    from minefire.edge.service import run_node

    run_node(file.absolute())


@group.command()
def replay(
    bundle: BundleArgument,
    video: Annotated[Path, typer.Argument(metavar="VIDEO", help="A recording.")],
    save: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Write the video with its boxes.")
    ] = None,
    node: Annotated[
        Path | None, typer.Option(metavar="NODE.yaml", help="Use a camera's masks, sensitivity and rate.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help="Which camera, if the node has several.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the node's alarm logic over a recording."""
    from minefire.edge.replay import describe, replay_recording

    result = replay_recording(bundle, video, save, node, camera)
    if as_json:
        print_json(result.as_json())
    else:
        print(describe(result))
