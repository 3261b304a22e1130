"""Hashes the code behind a result: some modules, all that they import, and the files that they name.

Comments, docstrings and layout play no part. Nothing is imported to find out.
"""

import ast
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import minefire

_ROOT = Path(minefire.__file__).parent
_RESOURCE_NAME = re.compile(r"[\w.-]+\.(?:css|j2|js|json|npz)\b")
_TEMPLATE_COMMENT = re.compile(r"\{#.*?#\}|/\*.*?\*/", re.DOTALL)

# Imports of these are not followed, or a change anywhere would rerun everything.
_IGNORED = {
    _ROOT / "__init__.py",  # Only offers `Detector`
    _ROOT / "fleet/collect.py",  # Brings in files, which are hashed themselves
    _ROOT / "models/catalogue.py",  # Callers hash the one recipe that they use.
    _ROOT / "pipeline/settings.py",  # Likewise the settings
    _ROOT / "runtime/locate.py",  # Downloads a bundle, which has a hash of its own
}


def code_hash(*modules: str) -> str:
    """`modules` are named from inside minefire, as in `training.trainer`."""
    if unknown := [module for module in modules if _module_file(module) is None]:
        raise ModuleNotFoundError(name=f"minefire.{unknown[0]}")
    waiting = {file for module in modules for file in _imported_files(module)}
    contents: dict[Path, bytes] = {}
    while waiting := waiting - contents.keys() - _IGNORED:
        file = waiting.pop()
        contents[file], used = _read(file)
        waiting |= used
    digest = hashlib.sha256()
    for file in sorted(contents):
        digest.update(file.relative_to(_ROOT).as_posix().encode() + b"\0" + contents[file] + b"\0")
    return digest.hexdigest()


def code_version(*modules: str) -> str:
    return f"{minefire.__version__}+{code_hash(*modules)[:12]}"


@cache
def _read(file: Path) -> tuple[bytes, set[Path]]:
    """A file's content without its comments, and the files that it uses."""
    if file.suffix == ".py":
        return _read_module(file)
    if file.suffix in (".css", ".j2"):
        text = " ".join(_TEMPLATE_COMMENT.sub("", file.read_text(encoding="utf-8")).split())
        return text.encode(), _named_resources(text)
    return file.read_bytes(), set()


def _read_module(file: Path) -> tuple[bytes, set[Path]]:
    tree, used = ast.parse(file.read_bytes(), file), set[Path]()
    for node in ast.walk(tree):
        match node:
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                if ast.get_docstring(node, clean=False) is not None:
                    del node.body[0]
            case ast.Import() | ast.ImportFrom():
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    top, _, module = (package + alias.name).partition(".")
                    used.update(_imported_files(module) if top == "minefire" else ())
            case ast.Constant(value=str(text)):
                used |= _named_resources(text)
    return ast.unparse(tree).encode(), used


def _imported_files(name: str) -> Iterator[Path]:
    """The files that importing `a.b.c` runs. Its last part may be a function or a class."""
    parts = name.split(".")
    return filter(None, (_module_file(".".join(parts[: end + 1])) for end in range(len(parts))))


def _module_file(module: str) -> Path | None:
    path = module.replace(".", "/")
    return _package_files().get(f"{path}.py") or _package_files().get(f"{path}/__init__.py")


def _named_resources(text: str) -> set[Path]:
    names = _RESOURCE_NAME.findall(text)
    return {file for name in names for file in _package_files().values() if file.name == name}


@cache
def _package_files() -> dict[str, Path]:
    return {file.relative_to(_ROOT).as_posix(): file for file in _ROOT.rglob("*.*") if file.suffix != ".pyc"}
