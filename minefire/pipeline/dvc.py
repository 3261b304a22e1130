"""Asks DVC what to run, and runs it."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.lock import LockError
from dvc.repo import Repo

from minefire.core.errors import MinefireError, TransientError
from minefire.pipeline.processes.output import run_logged

# A stage that asked for another try, or that the system killed, as it does when memory runs out
_TRANSIENT = re.compile(r"exited with (75|137|-9)\b|Unable to acquire lock")
_PUBLIC_KEYS = ("url", "endpointurl", "region")  # Of a remote's settings
_REMOTE_COMMANDS = ("push", "pull", "update")


class Stage(NamedTuple):
    """One stage of dvc.yaml."""

    name: str
    is_due: bool  # It has changed, or a stage before it has


class Plan(NamedTuple):
    """What a run has to do."""

    stages: list[Stage]  # In the order to run them
    remote: dict[str, str]  # Where the default remote is, without credentials; empty if there is none


class DvcError(MinefireError):
    """A DVC command failed. Its messages have been passed on."""


class TransientDvcError(DvcError, TransientError):
    """A DVC command failed for a reason that is worth a retry."""


@contextmanager
def _repository() -> Iterator[Any]:
    try:
        with Repo(str(Path.cwd())) as repo:
            yield repo
    except LockError:
        raise TransientError("Another DVC command is using this workspace.") from None
    except DvcException as error:
        raise MinefireError(f"DVC cannot read this workspace: {error}") from None


def clear_empty_lock() -> None:
    """DVC does not write its list of locks atomically. Left empty by a power cut, it stops every command."""
    if (locks := Path(".dvc/tmp/rwlock")).exists() and not locks.read_bytes().strip(b"\0"):
        locks.unlink()


def read_plan() -> Plan:
    with _repository() as repo:
        remote = {key: value for key, value in _default_remote(repo).items() if key in _PUBLIC_KEYS}
        return Plan(_stages(repo), remote)


def imported_sources() -> list[str]:
    """The .dvc files that `dvc import` and `dvc import-url` made."""
    with _repository() as repo:
        return [stage.addressing for stage in repo.index.stages if stage.is_import]


def _stages(repo: Any) -> list[Stage]:
    graph = repo.index.graph.reverse()
    listed = [stage for stage in repo.index.stages if stage.cmd]
    with repo.lock:
        changed = {stage for stage in listed if not stage.always_changed and stage.status()}
    due = changed.union(*(nx.descendants(graph, stage) for stage in changed))
    ordered = nx.lexicographical_topological_sort(graph, key=repo.index.stages.index)
    return [Stage(stage.addressing, stage in due or stage.always_changed) for stage in ordered if stage.cmd]


def _default_remote(repo: Any) -> dict[str, Any]:
    return dict(repo.config["remote"].get(repo.config["core"].get("remote"), {}))


def data_stores() -> list[dict[str, Any]]:
    """The workspace's cache and then its remote, each as the settings of a remote."""
    with _repository() as repo:
        cache, remote = repo.config["cache"].get("dir", f"{repo.dvc_dir}/cache"), _default_remote(repo)
    return [{"url": cache}, remote] if remote else [{"url": cache}]


@contextmanager
def temporary_remote(remote: Mapping[str, Any]) -> Iterator[None]:
    """Makes `remote` the default in the working folder, for the length of the block."""
    config = Config(".dvc")
    with config.edit("local") as local:
        local["core"]["remote"], local["remote"]["temporary"] = "temporary", dict(remote)
    try:
        yield
    finally:
        Path(config.files["local"]).unlink()


def run_dvc(*arguments: str, on_line: Callable[[str], None] = lambda line: None, echo: bool = True) -> None:
    status, tail = run_logged([sys.executable, "-m", "dvc", *arguments], on_line, echo)
    if status != 0:
        is_transient = status < 0 or arguments[0] in _REMOTE_COMMANDS or _TRANSIENT.search(tail)
        raise (TransientDvcError if is_transient else DvcError)(_cause(tail))


def _cause(tail: str) -> str:
    """The stage's own message if it gave one, since DVC's only repeats the command."""
    own = re.search(r"^Error: (.*?)(?=^ERROR: |\Z)", tail, re.MULTILINE | re.DOTALL)
    return own[1].strip() if own else tail.rpartition("ERROR: ")[2].strip()[-2000:]
