"""Runs the suites with Great Expectations, and writes its Data Docs."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import great_expectations as gx
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from minefire.core.files import atomic_folder
from minefire.validation.suites import Suite

_REMOTE_ASSET = re.compile(r"<(script|link|img)\b[^>]*\b(src|href)=[\"']?(https?:)?//[^>]*>(\s*</script>)?")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# Stands in for the styles that were remote.
_STYLE = """<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 1rem auto; padding: 0 1rem }
table { border-collapse: collapse } td, th { border: 1px solid #ddd; padding: .2rem .6rem; text-align: left }
.modal, nav, footer, button, #navigation, .btn { display: none !important }
.fa-check-circle::before { content: "passed" } .fa-times::before { content: "FAILED"; color: #b42318 }
</style>"""


class RuleResult(NamedTuple):
    """Whether one expectation passed."""

    suite: str
    title: str
    passed: bool
    advice: str


def run_suites(suites: Sequence[Suite], data_docs: Path) -> list[RuleResult]:
    context = gx.get_context(
        DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        ),
        mode="ephemeral",
    )
    tables = context.data_sources.add_pandas("minefire")
    outcomes = []
    for suite in suites:
        expectations = [
            rule.expectation.copy(update={"meta": {"rule": n}}) for n, rule in enumerate(suite.rules)
        ]
        definition = gx.ValidationDefinition(
            name=suite.name,
            data=tables.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("whole"),
            suite=context.suites.add(gx.ExpectationSuite(suite.name, expectations=expectations)),
        )
        run = context.validation_definitions.add(definition).run(batch_parameters={"dataframe": suite.table})
        # An expectation that gave no result has not passed.
        passed = {result.expectation_config.meta["rule"] for result in run.results if result.success}
        outcomes += [
            RuleResult(suite.name, r.title, n in passed, r.advice) for n, r in enumerate(suite.rules)
        ]
    _write_data_docs(context, data_docs)
    return outcomes


def _write_data_docs(context: Any, folder: Path) -> None:
    with atomic_folder(folder) as scratch:
        store = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(scratch)}
        context.add_data_docs_site(
            "report",
            {
                "class_name": "SiteBuilder",
                "store_backend": store,
                "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
            },
        )
        context.build_data_docs(["report"])
        shutil.rmtree(scratch / "static")  # Megabytes of logos and tutorials
        _write_index(scratch)
        head = f'<head><meta http-equiv="Content-Security-Policy" content="{_POLICY}">{_STYLE}'
        for page in scratch.rglob("*.html"):
            # As built, each page loads scripts and styles from several public servers.
            offline = _REMOTE_ASSET.sub("", page.read_text(encoding="utf-8"))
            page.write_text(offline.replace("<head>", head, 1), encoding="utf-8")


def _write_index(folder: Path) -> None:
    """Great Expectations' own index is blank without its remote scripts."""
    links = "".join(
        f'<li><a href="{page.relative_to(folder).as_posix()}">{page.relative_to(folder).parts[1]}</a></li>'
        for page in sorted(folder.glob("validations/**/*.html"))
    )
    (folder / "index.html").write_text(
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Data Docs</title></head>'
        f"<body><h1>Results of each suite</h1><ul>{links}</ul></body></html>",
        encoding="utf-8",
    )
