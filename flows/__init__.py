"""The Prefect flows and their deployments. Installed, they are `minefire.flows`."""
