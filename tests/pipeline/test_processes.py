import signal
import subprocess
import sys

import psutil
import pytest
from filelock import FileLock

from minefire.core.errors import TransientError
from minefire.pipeline.dvc import DvcError, run_dvc
from minefire.pipeline.scaffold import make_workspace, profile_params, set_up_dvc
from support.cli import minefire
from support.servers import wait_until
from support.workspace import alive

# The child has two children of its own, and one leaves the process group as torchrun's do.
PARENT = """
from minefire.pipeline.processes.children import child_process
with child_process(["sh", "-c", "sleep 600 & setsid sleep 600 & wait"]) as child:
    child.wait()
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_its_parent(how):
    restore_ctrl_c = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", restore_ctrl_c + PARENT], stderr=subprocess.DEVNULL
    ) as parent:
        process = psutil.Process(parent.pid)
        wait_until(lambda: len(process.children(recursive=True)) == 4, "the child, its two and the watcher")
        family = process.children(recursive=True)
        parent.send_signal(how)
    wait_until(lambda: not alive(family), "all to end")


@pytest.mark.parametrize("command", [["run"], ["stage", "fingerprint"]])
def test_two_runs_never_share_a_workspace(tmp_path, command):
    make_workspace(tmp_path, profile_params("demo", []))
    with FileLock(tmp_path / ".minefire/run.lock"):
        done = minefire(*command, cwd=tmp_path)
    assert done.returncode == 1
    assert "another run is using this workspace" in done.stderr


@pytest.mark.parametrize(("status", "is_transient"), [(1, False), (75, True)])
def test_a_stage_says_whether_to_try_again(tmp_path, monkeypatch, status, is_transient):
    monkeypatch.chdir(tmp_path)
    set_up_dvc(tmp_path)
    (tmp_path / "dvc.yaml").write_text(
        f"stages:\n  fail:\n    cmd: 'echo Error: mend it >&2; exit {status}'\n"
    )
    lines = []
    with pytest.raises(DvcError, match=r"^mend it$") as caught:
        run_dvc("repro", on_line=lines.append, echo=False)
    assert isinstance(caught.value, TransientError) == is_transient
    assert lines[0] == "Error: mend it"
