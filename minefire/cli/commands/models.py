"""`minefire models`."""

import typer

from minefire.cli.output import JsonFlag, print_json

app = typer.Typer()

_CLASSES = 2
_HEADINGS = ("Model", "Size", "Params (M)", "GFLOPs", "Training params (M)", "Training GFLOPs")
_ROW = "{:<14}{:>5}{:>12}{:>8}{:>21}{:>17}"


@app.command()
def models(as_json: JsonFlag = False) -> None:
    """List the models, with their cost as deployed and in training, for two classes."""
    from minefire.core.progress import progress
    from minefire.models.catalogue import CATALOGUE
    from minefire.models.cost import measure_cost

    costs = [
        (entry, measure_cost(entry.recipe, _CLASSES)) for entry in progress(CATALOGUE.values(), "Counting")
    ]
    if as_json:
        print_json(
            [
                {
                    "name": entry.recipe.model,
                    **cost._asdict(),
                    "image_size": entry.recipe.image_size,
                    "note": entry.note,
                }
                for entry, cost in costs
            ]
        )
        return
    print(_ROW.format(*_HEADINGS))
    for entry, cost in costs:
        figures = (cost.params / 1e6, cost.gflops, cost.training_params / 1e6, cost.training_gflops)
        print(
            _ROW.format(entry.recipe.model, entry.recipe.image_size, *(f"{value:.2f}" for value in figures))
        )
    print("\nDepartures from the originals:")
    for entry, _ in costs:
        if entry.note:
            print(f"  {entry.recipe.model}: {entry.note}")
