"""The `minefire` command."""

import importlib
import logging
import pkgutil
import sys
from typing import Annotated

import typer

import minefire
from minefire.cli import commands
from minefire.core.errors import MinefireError, TransientError

EXIT_TRY_AGAIN = 75  # EX_TEMPFAIL in sysexits.h

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """From labelled camera images to a fire alarm on an edge node."""
    if version:
        print(minefire.__version__)
        raise typer.Exit


def _log_to_standard_error() -> None:
    logger = logging.getLogger("minefire")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main() -> None:
    _log_to_standard_error()
    try:
        app(prog_name="minefire")
    except (MinefireError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_TRY_AGAIN if isinstance(error, TransientError) else 1)
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: this command needs `{error.name}`, which is not installed. In minefire's folder, run\n"
            '  pip install ".[edge]"      to predict or run a node, or\n'
            '  pip install ".[pipeline]"  for everything else.'
        )
