import shutil
import sqlite3
from contextlib import closing

import pytest

from minefire.core.errors import MinefireError
from minefire.pipeline import workspace
from minefire.pipeline.processes.servers import PREFECT_HOME, discard_damaged_history


def test_a_run_does_not_start_on_a_nearly_full_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workspace, "_MIN_FREE_MB", shutil.disk_usage(tmp_path).total / 10**6)
    with pytest.raises(MinefireError, match=r"the disk has only \d+ MB free"), workspace.lock_workspace():
        pass


def test_only_a_damaged_history_is_set_aside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PREFECT_HOME.mkdir(parents=True)
    with closing(sqlite3.connect(PREFECT_HOME / "prefect.db")) as database:
        database.execute("CREATE TABLE runs (name)")
    discard_damaged_history()
    assert [file.name for file in PREFECT_HOME.iterdir()] == ["prefect.db"]
    (PREFECT_HOME / "prefect.db").write_bytes(b"zeros after a power cut" * 100)
    discard_damaged_history()
    assert [file.name for file in PREFECT_HOME.iterdir()] == ["damaged-prefect.db"]
