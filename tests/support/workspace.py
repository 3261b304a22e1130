"""Workspaces with the smallest models that still learn, and the programs that run in them."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import psutil
from ruamel.yaml import YAML

import minefire as package
from support.cli import minefire

NANO = {"width": 0.5, "image_size": 128, "epochs": 6}
OPEN_GATE = {"min_map50": 0.01, "min_recall": 0, "max_false_alarm_rate": 1, "max_latency_ms": 60_000}


def installed_copy(folder):
    """The environment for a copy of the package without links, as in a wheel. A test may edit it."""
    shutil.copytree(Path(package.__file__).parent, folder / "minefire")
    return os.environ | {"PYTHONPATH": str(folder)}


def small_workspace(folder, *sources, environment=None, **sections):
    options = [part for source in sources for part in ("--data", source)]
    succeeded(minefire("init", folder, *options, "--profile", "cpu", env=environment))
    small = {"candidates": {"minefire-nano": NANO}, "export": {"precisions": ["fp32"]}, "gate": OPEN_GATE}
    set_params(folder, **small | sections)
    return folder


def set_params(workspace, **sections):
    yaml, file = YAML(), workspace / "params.yaml"
    yaml.dump(dict(yaml.load(file)) | sections, file)


def dvc(*arguments, **options):
    command = [Path(sysconfig.get_path("scripts"), "dvc"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def succeeded(done):
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))
