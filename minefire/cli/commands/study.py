"""`minefire study`"""

import json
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
from minefire.cli.output import JsonFlag, print_json
from minefire.core.errors import MinefireError
from minefire.data.settings import MAX_BAD_SHARE

app = typer.Typer()


@app.command()
def study(
    name: Annotated[Literal["ablation", "comparison"], typer.Argument(help="Which of the papers' tables.")],
    data: Annotated[Path | None, typer.Option(help="Labelled images, to work without a workspace.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="With --data: the folder for reports and trained variants.")
    ] = None,
    settings: Annotated[
        Path | None,
        typer.Option(help="With --data: a YAML file with a `studies:` section. By default, sizes for a CPU."),
    ] = None,
    class_map: MapOption = None,
    unlabelled: UnlabelledOption = Unlabelled.SET_ASIDE,
    max_bad_share: BadShareOption = MAX_BAD_SHARE,
    as_json: JsonFlag = False,
) -> None:
    """Run the papers' ablations or comparison and write the report. Run it again to resume."""
    from minefire.evaluation.summary import text_table

    if data and out:
        from minefire.data.prepare import load_dataset
        from minefire.pipeline.workspace import PARAMS, TEMPLATE
        from minefire.studies.settings import read_study_settings

        chosen = read_study_settings(settings or TEMPLATE / PARAMS)
        dataset = load_dataset(data, None, parse_class_map(class_map), unlabelled.value, max_bad_share)

        from minefire.studies.run import run_study  # PyTorch loads only once the input is known to be good.

        run_study(name, chosen, dataset, out / "variants", out / name)
        report = out / name / "report.html"
    elif data or out or settings or class_map:
        raise MinefireError("Give both --data and --out, or no options at all in a workspace.")
    else:
        report = _run_in_workspace(name)

    rows = json.loads(report.with_name("metrics.json").read_bytes())
    if as_json:
        print_json({"report": str(report), "rows": rows})
    else:
        columns = {"mAP50": "map50", "mAP50-95": "map50_95", "Full-size GFLOPs": "full_size_gflops"}
        print(text_table(["Row", *columns], [[row, *map(rows[row].get, columns.values())] for row in rows]))
        print(f"Which differences are noise, and the rest: {report}")


def _run_in_workspace(name: Literal["ablation", "comparison"]) -> Path:
    from minefire.pipeline.workspace import PARAMS, STUDIES, is_workspace, lock_workspace

    if not is_workspace(Path.cwd()):
        raise MinefireError(f"{Path.cwd()}: not a workspace. Run `minefire init`, or give --data and --out.")

    from minefire.pipeline.dvc import run_dvc
    from minefire.pipeline.settings import load_params
    from minefire.pipeline.stages import publish_study, study

    params = load_params(PARAMS)
    with lock_workspace():
        if name in params.run_studies:
            run_dvc("repro", f"publish_study@{name}")
        else:
            run_dvc("repro", "validate")
            study.run(params, name)
            publish_study.run(params, name)
    return STUDIES / name / "report.html"
