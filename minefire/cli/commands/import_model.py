"""`minefire import`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from minefire.cli.commands.data import (
    AlarmClassesOption,
    ClassesOption,
    MapOption,
    QuietClassesOption,
    Unlabelled,
    UnlabelledOption,
    parse_class_map,
    parse_names,
)

app = typer.Typer()


@app.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(help="An Ultralytics detector, as .pt or .onnx.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder that becomes the bundle.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Labelled images, to choose thresholds and precisions."),
    ] = None,
    image_size: Annotated[
        int | None, typer.Option(min=32, help="The input's long side. By default the model's own.")
    ] = None,
    classes: ClassesOption = None,
    alarm_classes: AlarmClassesOption = None,
    quiet_classes: QuietClassesOption = None,
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
) -> None:
    """Make a bundle of a detector that Ultralytics trained."""
    from minefire.data.prepare import load_dataset
    from minefire.data.reading.classes import check_alarm_roles
    from minefire.importer.bundle import import_bundle

    names, quiet, mapping = parse_names(classes), parse_names(quiet_classes), parse_class_map(class_map)
    check_alarm_roles(names, parse_names(alarm_classes), quiet)
    manifest = import_bundle(
        file,
        out,
        classes=names,
        quiet_classes=quiet,
        class_map=mapping,
        image_size=image_size,
        load_data=partial(load_dataset, data, class_map=mapping, unlabelled=unlabelled.value)
        if data
        else None,
    )
    detected = ", ".join(manifest.classes)
    print(f"Imported {file} at {manifest.preprocessing.size} px. It detects {detected}, and nothing else.")
    if data:
        scores = (f"{name} {each.metrics.get('map50', 0):.3f}" for name, each in manifest.precisions.items())
        print(f"mAP50 on val: {', '.join(scores)}")
    else:
        print("It has FP32 only, and Ultralytics' default threshold. --data chooses both on your images.")
    print(f"Next:   minefire predict {shlex.quote(str(out))} IMAGE --save pictures")
