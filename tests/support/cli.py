import subprocess
import sys


def minefire(*arguments, **options):
    """Runs the command line as a user does."""
    command = [sys.executable, "-m", "minefire", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
