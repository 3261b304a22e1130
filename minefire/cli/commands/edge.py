"""`minefire edge run` and `minefire edge replay`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.output import BundleArgument, JsonFlag, print_json
from minefire.core.errors import MinefireError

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
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Recordings, or folders of them.")],
    save: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Write the video with its boxes.")
    ] = None,
    node: Annotated[
        Path | None, typer.Option(metavar="NODE.yaml", help="Use a camera's masks, sensitivity and rate.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help="Which camera, if the node has several.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the node's alarm logic over recordings."""
    from minefire.edge.replay import describe, replay_recordings

    is_one_video = len(videos) == 1 and not videos[0].is_dir()
    documents, errors = [], []
    for video, result in replay_recordings(bundle, videos, save, node, camera):
        if isinstance(result, MinefireError):
            if is_one_video:
                raise result
            errors.append(str(result))
            documents.append({"video": str(video), "alarms": [], "error": str(result)})
        elif as_json:
            documents.append(result.as_json() if is_one_video else {"video": str(video)} | result.as_json())
        else:
            print(describe(result) if is_one_video else f"{video}\n{describe(result)}\n")
    if as_json:
        print_json(documents[0] if is_one_video else documents)
    if errors:
        raise MinefireError("\n".join(["These were not replayed:", *errors]))
