"""`minefire evaluate`"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from minefire.cli.commands.data import (
    BadShareOption,
    MapOption,
    Unlabelled,
    UnlabelledOption,
    parse_class_map,
)
from minefire.cli.output import BundleArgument, JsonFlag, VerifyFlag, print_json
from minefire.core.errors import MinefireError
from minefire.data.settings import MAX_BAD_SHARE

if TYPE_CHECKING:
    from minefire.runtime.detector import Detector

log = logging.getLogger(__name__)
app = typer.Typer()
SplitName = Literal["train", "val", "test"]


@app.command()
def evaluate(
    bundle: BundleArgument,
    data: Annotated[Path | None, typer.Option(help="Labelled images: a folder or a zip file.")] = None,
    clips: Annotated[
        Path | None, typer.Option(help="Recordings: a folder with fire/, smoke/ and calm/.")
    ] = None,
    split: Annotated[
        SplitName | None,
        typer.Option(help="By default test, or else val. A set with one split or none is scored whole."),
    ] = None,
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
    max_bad_share: BadShareOption = MAX_BAD_SHARE,
    out: Annotated[Path | None, typer.Option(help="Also write the reports into this folder.")] = None,
    verify: VerifyFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score a bundle's boxes on labelled images, or its alarms on recordings."""
    from minefire.runtime.detector import Detector
    from minefire.runtime.verifier import VerifiedDetector

    if not data and not clips:
        raise MinefireError("Give --data with labelled images, --clips with recordings, or both.")
    detector = Detector.load(bundle, bulk=True)
    results = []
    if data:
        on_images = VerifiedDetector(detector) if verify else detector
        results.append(_score_images(on_images, data, split, class_map, unlabelled, max_bad_share, out))
    if clips:
        results.append(_score_clips(detector, clips, split, out))
    if as_json:
        print_json({key: value for metrics, _ in results for key, value in metrics.items()})
    else:
        print("\n".join(text for _, text in results))


def _score_images(
    detector: "Detector",
    data: Path,
    split: SplitName | None,
    class_map: list[str] | None,
    unlabelled: Unlabelled,
    max_bad_share: float,
    out: Path | None,
) -> tuple[dict[str, Any], str]:
    from minefire.data.prepare import load_for_scoring
    from minefire.evaluation import images
    from minefire.evaluation.summary import summarise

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
    empty = sum(sample.is_negative for sample in samples)
    about = {"split": scored, "images": len(samples), "empty_images": empty, "engine": detector.engine}
    return evaluation.scores.metrics | about, summarise(evaluation)


def _score_clips(
    detector: "Detector", folder: Path, split: SplitName | None, out: Path | None
) -> tuple[dict[str, Any], str]:
    from minefire.data.clips import load_clips
    from minefire.evaluation.clips import score_clips

    clips, scored = load_clips(folder), "all clips"
    if len(splits := {clip.split for clip in clips}) > 1:
        scored = split or ("test" if "test" in splits else "val")
        clips = [clip for clip in clips if clip.split == scored]
    if not clips:
        raise MinefireError(f"{folder}: has no video in fire/, smoke/ or calm/ to score ({scored}).")
    log.info("Replaying %d clips (%s) with %s.", len(clips), scored, detector.engine)
    scores = score_clips(detector, clips)
    if out:
        from minefire.evaluation.clip_report import write_clip_report

        write_clip_report(detector, {scored: scores}, out)
        log.info("Report: %s", out / "clips.html")
    rows = [each.as_dict() for each in (*scores.fire, *scores.calm)]
    return scores.as_dict() | {"clips": rows}, "\n".join(scores.summary())
