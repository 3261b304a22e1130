"""The node's threads. If one dies the node must end loudly, not watch with a part missing."""

import threading
import time
from collections.abc import Callable

from minefire.core.errors import MinefireError

Stop = threading.Event


class Workers:
    def __init__(self) -> None:
        self._stop = Stop()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, work: Callable[[Stop], None]) -> None:
        thread = threading.Thread(target=work, args=(self._stop,), name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def check(self) -> None:
        for thread in self._threads:
            if not thread.is_alive():
                raise MinefireError(f"the node's thread `{thread.name}` failed; the cause is logged above")

    def stop(self, seconds: float) -> None:
        """A thread that is stuck in a library is left behind."""
        self._stop.set()
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))


class BackOff:
    """Waits that double up to a limit."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest, self._next = first, longest, first

    def next(self) -> float:
        wait, self._next = self._next, min(self._next * 2, self._longest)
        return wait

    def reset(self) -> None:
        self._next = self._first
