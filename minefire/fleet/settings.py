"""The `fleet:` section of params.yaml. That file gets committed, so it holds no password."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from minefire.core.settings import Settings
from minefire.edge.setting_types import Name, Section, check_public_url


class NodeAddress(Section):
    """Where a node's page is, and the login for it."""

    url: Annotated[str, AfterValidator(lambda url: check_public_url(url, "http", "https"))]
    username: str = "operator"
    password_variable: str = Field("MINEFIRE_NODE_PASSWORD", description="Where in the environment it is")


class FleetSettings(Settings):
    """The nodes of a site."""

    nodes: Annotated[dict[Name, NodeAddress], BeforeValidator(lambda nodes: nodes or {})] = {}
    ca_file: Path | None = None
    accounts: Path | None = Field(None, description="The file of those who may open the site's page")
