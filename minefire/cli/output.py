"""Results go to standard output, and nothing else does."""

import json
from typing import Annotated, Any

import typer

VerifyFlag = Annotated[bool, typer.Option("--verify", help="Give the boxes and scores after the verifier.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
BundleArgument = Annotated[str, typer.Argument(metavar="BUNDLE", help="A folder, or models:/NAME@ALIAS.")]


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))
