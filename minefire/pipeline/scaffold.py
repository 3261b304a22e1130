"""Makes a workspace from the same files that the checkout uses."""

import io
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.pipeline.workspace import PARAMS, SCRATCH, STAGES, TEMPLATE

_DVC_FILES = {"dvcignore": Path(".dvcignore"), "config": Path(".dvc/config")}
_GITIGNORE = (
    "/outputs/\n/.minefire/\n/.dvc/cache/\n/.dvc/tmp/\n/.dvc/config.local\n/mlflow.db*\n/mlartifacts/\n"
    "/state/fleet-events.db*\n"
)


def default_profile(has_data: bool) -> str:
    if not has_data:
        return "demo"
    if shutil.which("nvidia-smi") is None:  # Spares most machines the import.
        return "cpu"
    import torch

    return "paper" if torch.cuda.is_available() else "cpu"


def profile_params(profile: str, sources: Sequence[str]) -> str:
    """The text of params.yaml. Values are replaced one by one, which keeps the comments."""
    yaml = YAML()
    yaml.width = 200
    params = yaml.load(TEMPLATE / "params.yaml")
    for section, changes in yaml.load(TEMPLATE.parent / f"profiles/{profile}.yaml").items():
        if isinstance(changes, dict):
            params[section].update(changes)
        else:
            params[section][:] = changes
    params["data"]["sources"][:] = sources
    text = io.StringIO()
    yaml.dump(params, text)
    return text.getvalue()


def source_paths(data: Sequence[Path], folder: Path) -> list[str]:
    """Relative where a source lies inside the workspace, so that the two can move together."""
    for path in data:
        if not path.exists():
            raise MinefireError(
                f"{path}: no such folder or file. Give --data a folder or zip of labelled images."
            )
        if folder.resolve().is_relative_to(path.resolve()):
            raise MinefireError(f"{folder}: lies inside the data, {path}. Make the workspace somewhere else.")
    root, paths = folder.resolve(), dict.fromkeys(path.resolve() for path in data)
    return [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths]


def make_workspace(folder: Path, params: str) -> None:
    for name in (PARAMS, STAGES, *_DVC_FILES.values()):
        if (folder / name).exists():
            raise MinefireError(
                f"{folder / name}: exists already, and is left as it is. Choose a new folder."
            )
    write_atomically(folder / STAGES, (TEMPLATE / "stages.yaml").read_bytes())
    set_up_dvc(folder)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", _GITIGNORE)
    command = folder / SCRATCH / "bin/minefire"  # dvc.yaml looks here.
    command.parent.mkdir(parents=True, exist_ok=True)
    command.unlink(missing_ok=True)
    command.symlink_to(Path(sysconfig.get_path("scripts"), "minefire"))
    write_atomically(folder / PARAMS, params)


def set_up_dvc(folder: Path) -> None:
    for template, name in _DVC_FILES.items():
        write_atomically(folder / name, (TEMPLATE / template).read_bytes())
