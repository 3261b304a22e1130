"""Each module offers a Typer `app`, and imports what a command runs inside that command."""
