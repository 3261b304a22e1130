"""`minefire evaluate`"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from minefire.cli.commands.data import (
    BadShareOption,
    MapOption,
    Unlabelled,
    UnlabelledOption,
    parse_class_map,
)
from minefire.cli.output import BundleArgument, JsonFlag, print_json
from minefire.data.settings import MAX_BAD_SHARE

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command()
def evaluate(
    bundle: BundleArgument,
    data: Annotated[Path, typer.Option(help="Labelled images: a folder or a zip file.")],
    split: Annotated[
        Literal["train", "val", "test"] | None,
        typer.Option(help="By default test, or else val. A set with one split or none is scored whole."),
    ] = None,
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
    max_bad_share: BadShareOption = MAX_BAD_SHARE,
    out: Annotated[
        Path | None, typer.Option(help="Also write report.html and plots into this folder.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a bundle on labelled images, at the thresholds that it ships."""
    from minefire.data.prepare import load_for_scoring
    from minefire.evaluation import images
    from minefire.evaluation.summary import summarise
    from minefire.runtime.detector import Detector

    detector = Detector.load(bundle, bulk=True)
    scored, samples, leak = load_for_scoring(
        data,
        detector.classes,
        split,
        trained_on=detector.manifest.lineage.data_hash,
        class_map=parse_class_map(class_map),
        unlabelled=unlabelled.value,
        max_bad_share=max_bad_share,
    )
    if leak:
        log.warning(leak)
    log.info("Scoring %d images (%s) with %s.", len(samples), scored, detector.engine)
    evaluation = images.evaluate(detector, samples)
    if out:
        from minefire.evaluation.report import write_report

        write_report(detector, {scored: evaluation}, history=[], out=out, warning=leak)
        log.info("Report: %s", out / "report.html")
    if as_json:
        empty = sum(sample.is_negative for sample in samples)
        about = {"split": scored, "images": len(samples), "empty_images": empty, "engine": detector.engine}
        print_json(evaluation.scores.figures | about)
    else:
        print(summarise(evaluation))
