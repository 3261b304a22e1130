"""`minefire review`: drafts to a labelling tool, and confirmed labels back."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from minefire.cli.commands.data import MapOption, parse_class_map
from minefire.cli.output import JsonFlag, print_json
from minefire.data.settings import FLEET_REVIEW

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Have drafts checked in Label Studio, CVAT or labelme.")
app.add_typer(group, name="review")

FolderArgument = Annotated[
    Path, typer.Argument(metavar="[FOLDER]", help="Frames from `data harvest`, or from `fleet collect`.")
]

_STEPS = {
    "label-studio": """\
1. Start Label Studio:
     LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={out} label-studio
2. Create a project with config.xml as its labelling setup, and import tasks.json.
3. Under Settings, Cloud Storage, add the Local files source {out}/images. Do not sync it.
4. Correct and submit each task, and export the project as JSON.""",
    "cvat": """\
1. Create a CVAT task from the files in {out}/images, with labels.json as its raw labels.
2. Upload annotations.xml to it, as CVAT 1.1.
3. Correct each frame, and export the task as CVAT for images 1.1.""",
}


@group.command()
def export(
    out: Annotated[Path, typer.Option(help="A new folder for the task.")],
    folder: FolderArgument = FLEET_REVIEW,
    tool: Annotated[
        Literal["label-studio", "cvat"], typer.Option(help="The labelling tool.")
    ] = "label-studio",
    limit: Annotated[int, typer.Option(min=1, help="Export at most this many frames.")] = 200,
) -> None:
    """Write the drafts that are most worth checking as a labelling task."""
    from minefire.data.frame_store import FrameStore
    from minefire.data.review.export import export_task

    with FrameStore.existing(folder) as store:
        written, waiting = export_task(store, out, tool, limit)
    if not waiting:
        print(f"Every frame of {folder} is confirmed, so nothing was written.")
        return
    print(f"Wrote {written:,} of {waiting:,} unconfirmed frames to {out}.")
    print(_STEPS[tool].format(out=shlex.quote(str(out.resolve()))))
    print(f"Then: minefire review import EXPORT {shlex.quote(str(folder))}")


@group.command("import")
def import_(
    exported: Annotated[
        Path,
        typer.Argument(metavar="EXPORT", exists=True, help="What the tool exported: a file, folder or zip."),
    ],
    folder: FolderArgument = FLEET_REVIEW,
    all_reviewed: Annotated[
        bool,
        typer.Option("--all-reviewed", help="A person checked every frame, also the unchanged and empty."),
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace labels that were confirmed before.")
    ] = False,
    class_map: MapOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Confirm drafts from a labelling tool's export. Exits with 1 if some of it could not be taken."""
    from minefire.data.frame_store import FrameStore
    from minefire.data.review.confirm import import_labels

    with FrameStore.existing(folder) as store:
        result = import_labels(store, exported, parse_class_map(class_map), all_reviewed, replace)
    if as_json:
        print_json(vars(result))
    else:
        print(result.describe())
        if (result.confirmed or result.changed) and folder.resolve().match(str(FLEET_REVIEW)):
            print("Next: `minefire fleet collect` adds them to the training data.")
    raise typer.Exit(1 if result.has_faults else 0)
