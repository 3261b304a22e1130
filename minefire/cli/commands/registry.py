"""`minefire registry`: versions, verdicts and aliases."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from minefire.cli.output import BundleArgument, JsonFlag, print_json

if TYPE_CHECKING:
    from minefire.registry.store import Registry

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Show registered versions and move the champion.")
app.add_typer(group, name="registry")

Name = Annotated[str | None, typer.Option(help="The registered model. By default, the one in params.yaml.")]
Reason = Annotated[str, typer.Option(help="Kept in the version's history.")]


@contextmanager
def _registry(name: str | None) -> Iterator["Registry"]:
    from minefire.registry.store import Registry

    with Registry.open(name or _configured_name()) as registry:
        yield registry


def _configured_name() -> str:
    """Reads no other setting, so that a mistake elsewhere in params.yaml cannot block a rollback."""
    from minefire.core.settings import read_yaml, validated
    from minefire.pipeline.workspace import PARAMS
    from minefire.registry.settings import RegistrySettings

    if not PARAMS.exists():
        return "minefire"
    content = read_yaml(PARAMS)
    section = content.get("registry") if isinstance(content, dict) else None
    return validated(RegistrySettings, section, f"{PARAMS}, under `registry`").name


def _remember_rollbacks(registry: "Registry") -> None:
    from minefire.pipeline.workspace import ROLLED_BACK, is_workspace
    from minefire.registry.aliases import remember_rollbacks

    if is_workspace(Path.cwd()):
        remember_rollbacks(registry, ROLLED_BACK)


@group.command("list")
def list_versions(name: Name = None, as_json: JsonFlag = False) -> None:
    """Show each version with its aliases, its verdict and the reasons."""
    from minefire.registry.listing import describe_versions, format_versions

    with _registry(name) as registry:
        versions = describe_versions(registry)
    if as_json:
        print_json(versions)
    else:
        print(format_versions(registry.name, versions))


@group.command()
def add(bundle: BundleArgument) -> None:
    """Register a bundle and put it to the gate, which may make it the champion."""
    from minefire.pipeline.add_bundle import add_bundle

    version = add_bundle(bundle)
    print(f"Version {version.number}: {version.verdict}. {version.tags['reasons']}")


@group.command()
def promote(
    version: Annotated[str, typer.Argument(help="A number or an alias.")] = "challenger",
    force: Annotated[bool, typer.Option("--force", help="Even if the gate did not pass it.")] = False,
    reason: Reason = "",
    name: Name = None,
) -> None:
    """Make a version the champion."""
    from minefire.registry.aliases import approve

    with _registry(name) as registry:
        chosen = registry.get(version)
        approve(registry, chosen, reason, force)
        _remember_rollbacks(registry)
    print(f"Version {chosen.number} is the champion of {registry.name}.")


@group.command()
def rollback(reason: Reason = "", name: Name = None) -> None:
    """Go back to the previous champion. The pipeline never promotes the present one again."""
    from minefire.registry.aliases import rollback as roll_back

    with _registry(name) as registry:
        restored = roll_back(registry, reason)
        _remember_rollbacks(registry)
    print(f"Version {restored.number} is the champion of {registry.name} again.")


@group.command()
def restore(
    version: Annotated[str, typer.Argument(help="A number or an alias.")],
    out: Annotated[Path, typer.Option(metavar="DIR")],
    name: Name = None,
) -> None:
    """Make a new workspace with the data and settings that made a version."""
    from minefire.pipeline.restore import restore as restore_workspace
    from minefire.pipeline.workspace import require_workspace

    require_workspace()
    with _registry(name) as registry:
        chosen = registry.get(version)
        restore_workspace(registry, chosen, out)
    print(
        f"{out} has the data and settings of version {chosen.number}. `minefire run` there trains it again."
    )
    print(f"It was made by minefire {chosen.tags['code_version']}.")


@group.command()
def migrate(name: Name = None) -> None:
    """Copy this workspace's embedded registry to the server in MLFLOW_TRACKING_URI."""
    from minefire.core.errors import MinefireError
    from minefire.registry.migrate import migrate as copy_registry
    from minefire.registry.store import Registry

    with _registry(name) as server:
        if not server.is_server:
            raise MinefireError("Set MLFLOW_TRACKING_URI to the http(s) address of the server to move to.")
        copy_registry(Registry.embedded(server.name, Path.cwd()), server)
