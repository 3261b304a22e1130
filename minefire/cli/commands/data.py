"""`minefire data`: check, convert and harvest."""

import logging
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.output import JsonFlag, print_json
from minefire.core.errors import MinefireError
from minefire.data.settings import DEFAULT_CLASSES, MAX_BAD_SHARE

log = logging.getLogger(__name__)

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Check, convert and harvest labelled images.")
app.add_typer(group, name="data")


class Unlabelled(StrEnum):
    """What an image with no label file is."""

    SET_ASIDE = "set-aside"
    NEGATIVE = "negative"


SourceArgument = Annotated[Path, typer.Argument(metavar="PATH", help="A folder or zip of labelled images.")]
MapOption = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="NAME=CLASS", help="Map a class name or id to a class, or to `drop`."),
]
UnlabelledOption = Annotated[Unlabelled, typer.Option(help="What an image with no label file is.")]
ClassesOption = Annotated[
    str | None, typer.Option(help="The classes, with commas between them. By default fire, smoke or both.")
]
AlarmClassesOption = Annotated[
    str | None, typer.Option(help="Which of --classes, other than fire and smoke, raise an alarm.")
]
QuietClassesOption = Annotated[
    str | None, typer.Option(help="Which of --classes are detected but raise no alarm.")
]
BadShareOption = Annotated[
    float, typer.Option(min=0, max=1, help="The share of files that may be set aside.")
]


def parse_class_map(pairs: list[str] | None) -> dict[str, str]:
    class_map = {}
    for pair in pairs or ():
        name, _, target = pair.rpartition("=")
        if not name.strip() or not target.strip():
            raise MinefireError(
                f"--map {pair}: write NAME=CLASS, as in --map flame=fire or --map person=drop"
            )
        class_map[name.strip()] = target.strip()
    return class_map


def parse_names(names: str | None) -> list[str]:
    return [name.strip() for name in names.split(",")] if names else []


@group.command()
def check(
    path: SourceArgument,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("data-report"),
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
    classes: ClassesOption = None,
    max_bad_share: BadShareOption = MAX_BAD_SHARE,
    as_json: JsonFlag = False,
) -> None:
    """Find what is wrong with a data set, and write a report."""
    from minefire.data.prepare import prepare, settings_for, with_boxed_classes
    from minefire.validation.check import check_data

    settings = settings_for(
        path, parse_names(classes), parse_class_map(class_map), unlabelled.value, max_bad_share
    )
    prepared = prepare(settings, Path.cwd(), None)
    verdict = check_data(prepared if classes else with_boxed_classes(prepared), out, None)
    if as_json:
        print_json(verdict.as_dict())
    else:
        print(verdict.summary)
    raise typer.Exit(0 if verdict.passed else 1)


@group.command()
def convert(
    path: SourceArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT.json", dir_okay=False)],
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
    classes: ClassesOption = None,
) -> None:
    """Write a data set as COCO JSON, in pixels of the upright images. Fails if any file is unusable."""
    from minefire.data.convert import convert as convert_source
    from minefire.data.prepare import settings_for

    settings = settings_for(path, parse_names(classes), parse_class_map(class_map), unlabelled.value)
    findings = convert_source(settings, out)
    for line in findings.describe():
        log.warning("%s", line)
    log.info("Wrote %s: %d images, from %s.", out, findings.sources[0].usable, findings.sources[0].format)


@group.command()
def harvest(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", exists=True, dir_okay=False)],
    out: Annotated[Path, typer.Option(help="A new folder, or one from an earlier harvest.")],
    bundle: Annotated[
        str | None, typer.Option(help="Add this model's boxes as drafts: a folder, or models:/NAME@ALIAS.")
    ] = None,
    fire_free: Annotated[
        bool, typer.Option("--fire-free", help="The footage has no fire or smoke: store negatives.")
    ] = False,
) -> None:
    """Pick the frames of recordings that are worth labelling."""
    from minefire.data.frame_store import FrameStore
    from minefire.data.harvest import harvest as harvest_video

    detector = None
    if bundle:
        from minefire.runtime.detector import Detector
        from minefire.runtime.locate import locate_bundle

        detector = Detector.load(locate_bundle(bundle))
    with FrameStore(out, detector.classes if detector else DEFAULT_CLASSES) as store:
        for video in videos:
            tally = harvest_video(video, store, detector, fire_free)
            kept = f"{tally.pop('frames', 0)} frames from {tally.pop('events', 0)} events"
            print(f"{video}: {kept}" + "".join(f", {count} {kind}" for kind, count in tally.items() if count))
    if not fire_free:
        print(f"Next, to label them: minefire review export {shlex.quote(str(out))} --out TASK")
