"""`minefire train`."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from minefire.cli.commands.data import (
    AlarmClassesOption,
    BadShareOption,
    ClassesOption,
    MapOption,
    QuietClassesOption,
    Unlabelled,
    UnlabelledOption,
    parse_class_map,
    parse_names,
)
from minefire.data.settings import MAX_BAD_SHARE

app = typer.Typer()


@app.command()
def train(
    model: Annotated[str, typer.Argument(help="A name from `minefire models`, such as minefire-nano.")],
    data: Annotated[Path, typer.Option(metavar="PATH", help="A labelled folder or zip.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder that becomes the bundle.")],
    clips: Annotated[
        Path | None,
        typer.Option(help="Recordings to fit the alarm on: a folder with fire/, smoke/ and calm/."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Fit the detector's schedule into this much time.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Train for at most this many epochs.")] = None,
    image_size: Annotated[int | None, typer.Option(help="The input's long side, a multiple of 32.")] = None,
    width: Annotated[float | None, typer.Option(help="Scale the number of channels.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in each step.")] = None,
    weights: Annotated[
        str | None, typer.Option(help="`scratch`, a hub name, or a .safetensors or .pt file.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Seeds the weights, the order and the augmentation.")
    ] = None,
    verifier: Annotated[
        bool | None,
        typer.Option(
            help="Train a verifier. By default, if there are enough real images.", show_default=False
        ),
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None, typer.Option(help="Choose the alarm's thresholds on --clips for this rate.")
    ] = None,
    classes: ClassesOption = None,
    alarm_classes: AlarmClassesOption = None,
    quiet_classes: QuietClassesOption = None,
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
    max_bad_share: BadShareOption = MAX_BAD_SHARE,
) -> None:
    """Train and export one model, without a workspace.

    Run the same command again to go on after an interruption.
    """
    from minefire.calibration.settings import ConfirmationSettings
    from minefire.core.bundle_folder import staging_folder
    from minefire.core.settings import validated
    from minefire.data.clips import load_clips
    from minefire.data.prepare import load_dataset
    from minefire.data.reading.classes import check_alarm_roles
    from minefire.models.catalogue import recipe_for

    given: dict[str, Any] = {
        "minutes": minutes,
        "epochs": epochs,
        "image_size": image_size,
        "width": width,
        "batch_size": batch_size,
        "weights": weights,
        "seed": seed,
    }
    recipe = recipe_for(model, **{key: value for key, value in given.items() if value is not None})
    names, quiet = parse_names(classes), parse_names(quiet_classes)
    check_alarm_roles(names, parse_names(alarm_classes), quiet)
    dataset = load_dataset(data, names, parse_class_map(class_map), unlabelled.value, max_bad_share)
    # The user gave them to learn from, so those that name no split are not held out.
    recordings = load_clips(clips, default_split="train") if clips else []
    recordings = [replace(clip, split=clip.split or "train") for clip in recordings]
    rate = {} if false_alarms_per_hour is None else {"false_alarms_per_hour": false_alarms_per_hour}
    operating_point = validated(ConfirmationSettings, rate, "--false-alarms-per-hour")
    out.mkdir(parents=True, exist_ok=True)
    staging_folder(out)  # Refuses an unfit folder now, and not after training.

    from minefire.calibration.bundle import add_alarm_model
    from minefire.evaluation.clip_report import evaluate_clips
    from minefire.evaluation.report import evaluate_bundle
    from minefire.export.bundle import export_bundle
    from minefire.training import trainer
    from minefire.training.distributed import is_main_process
    from minefire.verifier.settings import VerifierSettings
    from minefire.verifier.train import train_verifier

    checkpoints, details = out / ".checkpoints", out / "training"
    trained = trainer.train(recipe, dataset, checkpoints)
    if not is_main_process():
        return
    verifier_folder, verifier_settings = None, VerifierSettings(enabled=verifier)
    if verifier_settings.is_enabled(dataset):
        train_verifier(dataset, recordings, verifier_folder := checkpoints / "verifier", verifier_settings)
    export_bundle(trained, dataset, out, quiet_classes=quiet)
    manifest = add_alarm_model(out, dataset, recordings, verifier_folder, operating_point)
    trained.save(details)
    evaluate_bundle(out, dataset, trained.history, details)
    held_out = evaluate_clips(out, recordings, details)
    shutil.rmtree(checkpoints)

    last = trained.history[-1]
    speed = sum(epoch["images"] for epoch in trained.history) / last["seconds"]
    scores = ", ".join(f"{name} {each.metrics['map50']:.3f}" for name, each in manifest.precisions.items())
    print(
        f"Trained {model} for {last['epoch']:.0f} epochs in {last['seconds']:.0f} s, at {speed:.0f} images/s."
    )
    print(f"mAP50 on val: {scores}")
    if manifest.verifier and (together := manifest.verifier.verified_metrics.get("map50")):
        print(f"With the verifier ({manifest.verifier.precision}): {together:.3f}")
    for split, scored in held_out.items():
        print(f"Alarms on the {split} clips:", *scored.summary(), sep="\n  ")
    print(f"Report: {details / 'report.html'}")
    print(f"Next:   minefire predict {shlex.quote(str(out))} IMAGE --save pictures")
