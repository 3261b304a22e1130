"""`minefire predict` and `minefire fetch`."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from minefire.cli.output import BundleArgument, JsonFlag, VerifyFlag, print_json
from minefire.core.errors import MinefireError

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def predict(
    bundle: BundleArgument,
    source: Annotated[Path, typer.Argument(help="An image, a video, or a folder of them.")],
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Use this in place of the bundle's thresholds.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw the boxes into this folder.")] = None,
    verify: VerifyFlag = False,
    tile: Annotated[
        bool, typer.Option("--tile", help="Also look at parts of each image, for small fires.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find fire and smoke in images or a video."""
    from minefire.core.images import IMAGE_SUFFIXES
    from minefire.runtime import predict as prediction
    from minefire.runtime.detector import Detector
    from minefire.runtime.tiled import TiledDetector
    from minefire.runtime.verifier import VerifiedDetector

    detector = Detector.load(bundle, bulk=source.suffix.lower() not in IMAGE_SUFFIXES)
    detector = VerifiedDetector(detector) if verify else detector
    detector = TiledDetector(detector) if tile else detector
    log.info("Running %s with %s.", detector.manifest.model, detector.engine)
    results = list(prediction.predict(detector, source, min_score, save))
    if as_json:
        print_json(results)
    else:
        _print_results(results)
    if save:
        log.info("The pictures are in %s.", save)
    if errors := [result["error"] for result in results if "error" in result]:
        files = len({result["image"] for result in results})
        raise MinefireError("\n".join([f"{len(errors)} of {files} files were not checked:", *errors]))


def _print_results(results: list[dict[str, Any]]) -> None:
    for result in results:
        place = f"{result['image']} at {result['seconds']:.2f} s" if "seconds" in result else result["image"]
        for found in result["detections"]:
            print(
                f"{place}: {found['label']} {found['score']:.2f} at {[round(edge) for edge in found['box']]}"
            )
    images = Counter(
        label for result in results for label in {found["label"] for found in result["detections"]}
    )
    summary = ", ".join(f"{label} in {count}" for label, count in sorted(images.items())) or "nothing found"
    print(f"Checked {sum('error' not in result for result in results)}: {summary}.")


@app.command()
def fetch(
    uri: Annotated[str, typer.Argument(help="models:/NAME@ALIAS or models:/NAME/VERSION.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the bundle goes.")],
) -> None:
    """Download a bundle from the registry and verify it.

    It comes from the server in MLFLOW_TRACKING_URI, or else from this workspace's registry.
    """
    from minefire.core.bundle import verify_bundle
    from minefire.runtime.locate import fetch_bundle

    fetch_bundle(uri, out)
    manifest = verify_bundle(out)
    print(f"{out}: {manifest.model} in {', '.join(manifest.precisions)}, verified.")
