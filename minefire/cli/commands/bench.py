"""`minefire bench`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.commands.data import MapOption, parse_class_map
from minefire.cli.output import BundleArgument, JsonFlag, print_json

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="bench")


class Part(StrEnum):
    """A part of the comparison with Ultralytics."""

    ACCURACY = "accuracy"
    TRAINING = "training"
    DETECTION = "detection"
    COMMANDS = "commands"
    CAMERAS = "cameras"


@group.callback(invoke_without_command=True)
def bench(
    context: typer.Context,
    data: Annotated[Path | None, typer.Option(metavar="PATH", help="A labelled folder or zip.")] = None,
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
    if context.invoked_subcommand:
        return
    if data is None:
        context.fail("Missing option '--data', or a command.")
    from minefire.bench.comparison.rows import format_rows
    from minefire.bench.comparison.run import describe_machine, run_bench

    rows = run_bench(data, only or list(Part), minutes, rounds, bundle, video)
    if as_json:
        print_json({"machine": describe_machine(), "rows": [row.as_json() for row in rows]})
    else:
        print(f"{describe_machine()}\n\n{format_rows(rows)}")


@group.command()
def node(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    videos: Annotated[
        list[Path] | None, typer.Argument(help="Footage, in place of a generated fire.")
    ] = None,
    cameras: Annotated[int, typer.Option(min=1, max=64)] = 8,
    minutes: Annotated[float, typer.Option(min=0.1)] = 60,
    failures: Annotated[bool, typer.Option(help="Break cameras, the broker and the disk in turn.")] = True,
) -> None:
    """Soak-test a node with RTSP cameras. Needs mediamtx, ffmpeg and mosquitto."""
    from minefire.bench.soak import run_soak

    soak = run_soak(bundle, videos or [], cameras, 60 * minutes, failures)
    print(soak.describe())
    raise typer.Exit(not all(soak.targets().values()))


@group.command()
def load(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    video: Annotated[Path, typer.Argument(exists=True, help="What every camera plays.")],
    cameras: Annotated[int, typer.Option(min=1, max=64)] = 12,
    height: Annotated[int, typer.Option(min=180, max=2160)] = 720,
    seconds: Annotated[float, typer.Option(min=5)] = 30,
) -> None:
    """Check whether a node keeps up with this many cameras."""
    from tempfile import TemporaryDirectory

    from minefire.bench.inputs import write_camera_clip
    from minefire.bench.node_load import measure_load

    with TemporaryDirectory() as scratch:
        write_camera_clip(video, clip := Path(scratch, "camera.mp4"), height + height % 2)
        measured = measure_load(bundle, clip, cameras, seconds)
    print(
        f"{measured.fps:.2f} fps a camera, p99 within {measured.decision_ms(0.99):.0f} ms, "
        f"{measured.cores:.2f} cores ({measured.decoding_share:.0%} decoding), "
        f"{max(measured.megabytes):.0f} MB"
    )
    raise typer.Exit(not measured.keeps_up)


@group.command()
def clips(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Clips that are there already are kept.")],
    data: Annotated[
        Path | None,
        typer.Option(exists=True, help="A folder with videos/ and fire-bench/, for real footage."),
    ] = None,
) -> None:
    """Write clips of lights, and altered footage, for `evaluate --clips`."""
    from minefire.bench.clips import write_clips

    for folder in write_clips(out, data):
        print(folder)


@group.command()
def drill(
    bundle: BundleArgument,
    fires: Annotated[Path, typer.Argument(exists=True, help="Clips of fire.")],
    backgrounds: Annotated[list[Path], typer.Argument(exists=True, help="Calm clips.")],
) -> None:
    """Set small flames, smoke and lights into calm footage at 1080p, and count the alarms."""
    from minefire.bench.drill import measure_drills

    print(measure_drills(bundle, fires, backgrounds))


@group.command()
def overfit(data: Path, models: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Check that each model can overfit six images."""
    from minefire.bench.overfit import check_overfitting

    raise typer.Exit(not check_overfitting(data, models or []))


@group.command()
def data_check(
    folder: Annotated[Path, typer.Argument(help="For 1.1 GB of generated images, which are used again.")],
    only_generate: bool = False,
) -> None:
    """Time `data check` on 25,000 images."""
    from minefire.bench.data_check import time_data_check

    time_data_check(folder, only_generate)


@group.command()
def data_leak(data: Path, class_map: MapOption = None, epochs: int = 20, image_size: int = 192) -> None:
    """Measure how much a set's own split inflates its scores."""
    from minefire.bench.data_leak import measure_leak

    measure_leak(data, parse_class_map(class_map), epochs, image_size)
