"""Runs a command and passes its messages on, to a terminal and to a log."""

import os
import pty
import re
import subprocess
import sys
import termios
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from minefire.pipeline.processes.children import child_process
from minefire.pipeline.processes.environment import installation_path


def run_logged(command: list[str], on_line: Callable[[str], None], echo: bool) -> tuple[int, str]:
    """Runs a command to its end. Returns its status and the last of its messages.

    With `echo` they also go to our standard error, through a terminal if that is one, so that
    progress bars stay live. Standard output is dropped: it holds only DVC's hints.
    """
    live = echo and sys.stderr.isatty()
    reader, writer = pty.openpty() if live else os.pipe()
    if live:
        termios.tcsetwinsize(writer, termios.tcgetwinsize(sys.stderr))
    tail: deque[str] = deque(maxlen=100)
    with child_process(
        command, env=os.environ | installation_path(), stdout=subprocess.DEVNULL, stderr=writer
    ) as process:
        os.close(writer)
        for line in _lines(reader, echo):
            tail.append(line)
            on_line(line)
        return process.wait(), "\n".join(tail)


def _lines(descriptor: int, echo: bool) -> Iterator[str]:
    pending = b""
    with os.fdopen(descriptor, "rb", buffering=0) as stream:
        while chunk := _read(stream):
            if echo:
                sys.stderr.buffer.write(chunk)
                sys.stderr.flush()
            # On a terminal a bar is redrawn many times a second, and only whole lines are kept.
            *lines, pending = re.split(rb"\r?\n" if stream.isatty() else rb"[\r\n]", pending + chunk)
            shown = (line.rpartition(b"\r")[2].decode(errors="replace") for line in lines)
            plain = (re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", line).rstrip() for line in shown)
            yield from filter(None, plain)
            pending = pending[-65536:]


def _read(stream: Any) -> bytes:
    try:
        return bytes(stream.read(65536))
    except OSError:  # This is how a terminal says that its other end has closed.
        return b""
