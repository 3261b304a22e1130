"""Child processes that cannot outlive their parent, however it dies.

A killed parent cleans nothing up, and DVC, Prefect and torchrun each leave their own children
running. So a small watcher process holds a pipe from the parent. When the pipe closes or the
child ends, it ends everything that the child started.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

GRACE_SECONDS = 15


@contextmanager
def child_process(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Like `subprocess.Popen`. The child and all its descendants are gone when the block ends."""
    with (
        subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options) as child,
        subprocess.Popen(
            [sys.executable, "-P", __file__, str(child.pid)], stdin=subprocess.PIPE, start_new_session=True
        ),
    ):
        yield child


def exit_on_termination() -> None:
    """Lets SIGTERM unwind like Ctrl-C, so that this process ends only after its children."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _with_descendants(known: set[psutil.Process], roots: set[psutil.Process]) -> set[psutil.Process]:
    found = set(known)
    for root in roots:
        with suppress(psutil.NoSuchProcess):
            found.update(root.children(recursive=True))
    return set(filter(_is_alive, found))


def _watch(pid: int) -> None:
    family: set[psutil.Process] = set()
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(pid)
        # Descendants are noted as they appear: some leave the process group, and orphans leave the tree.
        while child in (family := _with_descendants(family | {child}, {child})):
            if select.select([sys.stdin], [], [], 0.5)[0]:
                family = _with_descendants(family, {child})
                child.terminate()
                deadline = time.monotonic() + GRACE_SECONDS
                while _is_alive(child) and time.monotonic() < deadline:
                    time.sleep(0.05)
                break
    family = _with_descendants(family, family)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
