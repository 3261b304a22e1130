"""`minefire serve` over TLS from a read-only installation, used by a client that cannot see its files.

To MLflow, 127.0.0.2 is another machine: it trusts only 127.0.0.1 and localhost.
"""

import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from minefire.pipeline.scaffold import make_workspace, profile_params
from minefire.registry.aliases import promote
from minefire.registry.store import Registry
from minefire.registry.versions import register_bundle
from support.bundles import colour_bundle
from support.servers import PATIENCE, Server, free_port, program, wait_until
from support.workspace import installed_copy, set_params, succeeded

pytestmark = pytest.mark.slow

HOST, PASSWORD = "127.0.0.2", "admin-secret-1"


def python_after(mount, *arguments):
    """Python, in a mount namespace of its own."""
    script = f'mount {shlex.join(map(str, mount))} && exec "$@"'
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        sys.executable,
        "-P",
        *arguments,
    ]


@pytest.fixture(scope="module")
def served():
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], check=False).returncode:
        pytest.skip("this system allows no mount namespace")
    packages = sysconfig.get_path("purelib")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        site, certificate = root / "site", root / "server.crt"
        make_workspace(site, profile_params("cpu", ["images"]))
        set_params(site, fleet={"nodes": {"portal": f"http://127.0.0.1:{free_port()}"}})
        registry = Registry.embedded("minefire", site, create=True)
        promote(registry, register_bundle(registry, colour_bundle(root / "first")), "")
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=site -addext subjectAltName=IP:{HOST}"
        subprocess.run(
            [program("openssl"), *request.split(), "-out", certificate, "-keyout", site / "server.key"],
            check=True,
        )
        environment, mlflow, prefect = installed_copy(root / "code"), free_port(), free_port()
        options = ["--host", HOST, "--mlflow-port", mlflow, "--prefect-port", prefect]
        options += ["--page-port", page := free_port(), "--certificate", certificate, "--key", "server.key"]
        serve = Server(
            python_after(["--bind", "-o", "ro", packages, packages], "-m", "minefire", "serve", *options),
            site,
            "serve",
            environment=environment | {"MINEFIRE_PASSWORD": PASSWORD},
        )
        client = environment | {
            "MLFLOW_TRACKING_URI": f"https://{HOST}:{mlflow}",
            "MLFLOW_TRACKING_USERNAME": "admin",
            "MLFLOW_TRACKING_PASSWORD": PASSWORD,
            "MLFLOW_TRACKING_SERVER_CERT_PATH": str(certificate),
            "NO_PROXY": HOST,
        }

        def run(*command):
            options = {"cwd": root, "env": client, "capture_output": True, "text": True}
            return succeeded(
                subprocess.run(python_after(["-t", "tmpfs", "none", site], *command), check=False, **options)
            )

        serve.launch()
        try:
            wait_until(
                lambda: "Ctrl-C stops it" in serve.log or serve.process.poll() is not None, "the servers", 600
            )
            assert any((site / ".minefire/prefect/ui").rglob("index.html")), serve.log
            register_bundle(registry, colour_bundle(root / "second", score=0.8))
            yield SimpleNamespace(
                mlflow=client["MLFLOW_TRACKING_URI"],
                prefect=f"https://{HOST}:{prefect}",
                page=f"https://{HOST}:{page}",
                run=run,
                registry=registry,
            )
        finally:
            serve.stop(signal.SIGTERM)
            print(serve.log[-6000:])
        assert registry.client.get_model_version_download_uri("minefire", "2").startswith(str(site))


def test_a_version_can_be_promoted_and_loaded(served):
    served.run("-m", "minefire", "registry", "promote", "2", "--force")
    assert served.registry.aliases()["champion"] == 2
    load = "import mlflow; print(mlflow.pyfunc.load_model('models:/minefire@champion').metadata.run_id)"
    assert served.run("-c", load).strip() == served.registry.get(2).run_id


def test_each_page_works_in_a_browser(served):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--no-proxy-server"])
        login = {"username": "admin", "password": PASSWORD}
        page = browser.new_page(ignore_https_errors=True, http_credentials=login)
        page.set_default_timeout(PATIENCE * 1000)
        with page.expect_response("**/mlflow/runs/search") as runs:
            page.goto(f"{served.mlflow}/#/experiments/{served.registry.experiment_id}/runs")
        assert runs.value.status == 200

        page.goto(f"{served.mlflow}/#/models/minefire/versions/1")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Reports").click()
        opened.value.wait_for_url(f"**/runs/{served.registry.get(1).run_id}/artifacts/report")
        opened.value.close()

        page.goto(f"{served.prefect}/deployments")
        page.locator("input[type=password]").fill(f"admin:{PASSWORD}")
        page.keyboard.press("Enter")
        page.get_by_text("minefire-retrain").first.wait_for()

        assert page.goto(served.page).ok
