"""Repeats one update, killed just before its first, second, ... touch of the disk, until it gets through.

usage: killed_updates.py FOLLOWS REGISTRY_JSON FOLDER. Each try runs in a copy of FOLDER/start.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from minefire.edge.settings import RegistrySettings
from minefire.edge.updates import updater as updater_module

TOUCHES = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "shutil.rmtree")


def update(follows, registry, folder, deadly_touch):
    touches = itertools.count(1)

    def kill_on_cue(event, arguments):
        is_ours = event in TOUCHES and (
            str(folder) in str(arguments[0]) or event in ("os.remove", "os.rmdir")
        )
        if is_ours and next(touches) == deadly_touch:
            os.kill(os.getpid(), signal.SIGKILL)

    updater_module.TRIAL_SECONDS = -1
    updater = updater_module.Updater(follows, folder, registry)
    sys.addaudithook(kill_on_cue)
    for _ in range(2):  # The second round ends the trial and removes the oldest model.
        updater.poll()
        updater.swap(during_alarm=False)


if __name__ == "__main__":
    follows, registry, root = (
        sys.argv[1],
        RegistrySettings.model_validate_json(sys.argv[2]),
        Path(sys.argv[3]),
    )
    for touch in itertools.count(1):
        folder = shutil.copytree(root / "start", root / f"try-{touch:03}")
        if (child := os.fork()) == 0:
            update(follows, registry, folder, touch)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)
