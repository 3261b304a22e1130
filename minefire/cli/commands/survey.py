"""`minefire survey`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from minefire.cli.output import BundleArgument, JsonFlag, print_json
from minefire.core.errors import MinefireError

if TYPE_CHECKING:
    from minefire.survey.results import CameraSurvey

app = typer.Typer()


@app.command()
def survey(
    bundle: BundleArgument,
    recordings: Annotated[
        list[Path], typer.Argument(help="Fire-free video: a folder for each camera, or a folder of those.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pages go.")] = Path("survey"),
    node: Annotated[
        Path | None, typer.Option(metavar="NODE.yaml", help="Use the settings of the cameras of those names.")
    ] = None,
    fires: Annotated[
        Path | None, typer.Option(exists=True, help="Clips of fire to drill with, not generated flames.")
    ] = None,
    drill: Annotated[bool, typer.Option(help="Find the smallest fire that each camera sees.")] = True,
    workspace: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Add the false alarms to its training data."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find which fires each camera would see, and how often it would raise a false alarm.

    Run the same command again to go on after an interruption.
    """
    from minefire.survey import pages, run

    classes = _classes_of(workspace) if workspace else ()
    surveys = run.survey(bundle, recordings, out, node, fires, drill)
    if as_json:
        print_json([each.model_dump(mode="json") for each in surveys])
    else:
        for each in surveys:
            print(each.camera, *pages.summary(each), sep="\n  ")
        print(f"Report: {out / pages.INDEX}")
    if workspace:
        _add_to_workspace(surveys, out, workspace, classes)
    if errors := [each.error for camera in surveys for each in camera.recordings if each.error]:
        raise MinefireError("\n".join(["These were not watched:", *errors]))


def _classes_of(workspace: Path) -> tuple[str, ...]:
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.workspace import PARAMS

    return load_params(workspace / PARAMS).data.classes


def _add_to_workspace(
    surveys: "list[CameraSurvey]", out: Path, workspace: Path, classes: tuple[str, ...]
) -> None:
    from minefire.data.frame_store import safe_name
    from minefire.fleet.storage import SampleStorage
    from minefire.survey.pages import camera_folder

    storage, count = SampleStorage(workspace, classes), 0
    for each in surveys:
        for clip in (camera_folder(out, each.camera) / alarm.clip for alarm in each.alarms if alarm.clip):
            storage.add_false_alarm(f"survey-{safe_name(each.camera)[:24]}-{clip.stem}", clip.read_bytes())
            count += 1
    typer.echo(f"Added {count} false alarms to the training data of {workspace}.", err=True)
