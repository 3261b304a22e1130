"""The node's threads. If one dies the node must end loudly, not watch with a part missing."""

import threading
import time
from collections.abc import Callable

from minefire.core.errors import MinefireError

Stop = threading.Event


class Workers:
    """Named threads, each with its own signal to stop."""

    def __init__(self) -> None:
        self._threads: dict[threading.Thread, Stop] = {}

    def start(self, name: str, work: Callable[[Stop], None]) -> None:
        stop = Stop()
        thread = threading.Thread(target=work, args=(stop,), name=name, daemon=True)
        thread.start()
        self._threads[thread] = stop

    def check(self) -> None:
        for thread in self._threads:
            if not thread.is_alive():
                raise MinefireError(f"the node's thread `{thread.name}` failed; the cause is logged above")

    def stop(self, seconds: float, *names: str) -> None:
        """Stops the named threads, or all. One that is still busy after `seconds` is left to finish."""
        threads = [thread for thread in self._threads if not names or thread.name in names]
        for thread in threads:
            self._threads.pop(thread).set()
        deadline = time.monotonic() + seconds
        for thread in threads:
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
