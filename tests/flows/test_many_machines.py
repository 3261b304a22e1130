"""The Compose file's services, run natively with its own commands and variables, on loopback."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from minefire.core.bundle import bundle_hash
from minefire.data.demo.generate import generate_demo
from minefire.registry.aliases import promote
from minefire.registry.store import Registry
from minefire.registry.versions import register_bundle
from support.bundles import colour_bundle
from support.cli import minefire
from support.servers import Server, free_port, program, wait_until
from support.stack import Prefect, running
from support.workspace import NANO, alive, dvc, installed_copy, small_workspace, succeeded

pytestmark = pytest.mark.slow

COMPOSE = Path(__file__).parents[2] / "infra/compose.yaml"
SECRETS = {
    "POSTGRES_PASSWORD": "pg@secret/1",
    "S3_SECRET_KEY": "s3-secret-key-2",
    "MINEFIRE_PASSWORD": "admin-secret-3",
    "MINEFIRE_READER_PASSWORD": "reader-secret-4",
}
STUDIES = {
    "recipe": {"width": 0.125, "image_size": 128, "epochs": 2, "weights": "scratch", "optimizer": "muon"},
    "models": {"capan": {"switches": {"narrow_backbone": True}}},
    "seeds": [0, 1],
    "speed_runs": 1,
}
# Timing the real ablation's 12 rows at full size takes minutes, and the studies' own tests do that.
SHORT_ABLATION = """
TABLES["ablation"] = [Table("Short", "", [TableRow("CAPAN", "capan")])]
"""


def compose_config(variables):
    command = [
        program("docker-compose"),
        "--env-file",
        os.devnull,
        "-f",
        COMPOSE,
        "--profile",
        "gpu",
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_password(missing):
    done = compose_config(SECRETS | {"WORKSPACE": "/site", missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def native_services(ports):
    text = succeeded(compose_config(SECRETS | {"WORKSPACE": "/site"}))
    for host, port in (("postgres", 5432), ("s3", 8333), ("control", 5000), ("control", 4200)):
        text = text.replace(f"{host}:{port}", f"127.0.0.1:{ports[port]}").replace(
            f"port={port}", f"port={ports[port]}"
        )
    return json.loads(text.replace("0.0.0.0", "127.0.0.1").replace("host=postgres", "host=127.0.0.1"))


@contextmanager
def postgres(config, port):
    service = config["services"]["postgres"]
    user, password, database = (
        service["environment"][f"POSTGRES_{key}"] for key in ("USER", "PASSWORD", "DB")
    )
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as scratch:
        owner = []
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
            shutil.chown(scratch, "postgres")
        Path(scratch, "password").write_text(password)
        initdb = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            user,
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run([*owner, *initdb], cwd=scratch, check=True, capture_output=True)
        server = Server(
            [*owner, programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", scratch],
            scratch,
            port,
        )
        server.start()
        try:
            _, check, *options = service["healthcheck"]["test"]
            wait_until(
                lambda: subprocess.run([programs / check, *options], check=False).returncode == 0,
                "PostgreSQL",
            )
            psql = [programs / "psql", "-h", "127.0.0.1", "-p", str(port), "-U", user, "postgres"]
            for statement in (f"CREATE DATABASE {database}", config["configs"]["databases"]["content"]):
                subprocess.run([*psql, "-c", statement], env={"PGPASSWORD": password}, check=True)
            yield
        finally:
            server.stop(signal.SIGINT)


def s3(service, folder, port):
    command = [program("weed"), *(part.replace("=/data", f"={folder}") for part in service["command"])]
    command += [f"-s3.port={port}", "-volume.minFreeSpace=0"]
    for part in ("master.port", "volume.port", "filer.port"):
        command += [f"-{part}={free_port()}", f"-{part}.grpc={free_port()}"]
    return Server(
        [*command, f"-s3.port.grpc={free_port()}"], folder, port, environment=service["environment"]
    )


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """The workspace has used the embedded registry before the servers take over."""
    root = tmp_path_factory.mktemp("stack")
    ports = {port: free_port() for port in (5432, 8333, 5000, 4200)}
    config = native_services(ports)
    services = config["services"]
    base = installed_copy(root / "code") | {"AWS_EC2_METADATA_DISABLED": "true", "OMP_NUM_THREADS": "1"}

    with (root / "code/minefire/studies/tables.py").open("a") as tables:
        tables.write(SHORT_ABLATION)
    generate_demo(root / "scenes", images=84, seed=0)
    workspace = small_workspace(
        root / "site",
        root / "scenes",
        candidates={"minefire-nano": NANO | {"epochs": 16}},
        run_studies=["ablation"],
        studies=STUDIES,
        workers={"spread": True},
        retraining={"cron": None, "retry_seconds": 2},
    )
    succeeded(dvc("remote", "add", "-d", "store", "s3://minefire/dvc", cwd=workspace))
    embedded = Registry.embedded("minefire", workspace, create=True)
    promote(embedded, register_bundle(embedded, colour_bundle(root / "earlier")), "From before the move.")

    with ExitStack() as running_now:
        running_now.enter_context(s3(services["s3"], root / "s3", ports[8333]))
        running_now.enter_context(postgres(config, ports[5432]))
        control = running_now.enter_context(
            running(services["control"]["command"][1:], workspace, base | services["control"]["environment"])
        )
        control.wait_for(lambda: "Ctrl-C stops it" in control.log, "the servers")
        worker_environment = base | services["worker"]["environment"]
        workers = {
            root / name: running_now.enter_context(
                running([*services["worker"]["command"][1:-1], root / name], root, worker_environment, name)
            )
            for name in ("first", "second")
        }
        yield SimpleNamespace(
            root=root,
            workspace=workspace,
            services=services,
            control=control,
            workers=workers,
            prefect=Prefect(ports[4200], SECRETS["MINEFIRE_PASSWORD"]),
            mlflow=worker_environment["MLFLOW_TRACKING_URI"],
            as_user=lambda user, password: (
                worker_environment
                | {"MLFLOW_TRACKING_USERNAME": user, "MLFLOW_TRACKING_PASSWORD": SECRETS[password]}
            ),
        )


def test_the_health_checks_pass_and_anonymous_requests_are_refused(stack):
    with httpx.Client(trust_env=False, timeout=120) as http:
        for service in ("s3", "control"):
            for url in (part for part in stack.services[service]["healthcheck"]["test"] if "://" in part):
                assert http.get(url).status_code == 200
        alias = f"{stack.mlflow}/api/2.0/mlflow/registered-models/alias?name=minefire&alias=champion"
        assert http.get(alias).status_code == 401
        assert http.post(f"{stack.prefect.url}/flow_runs/filter").status_code == 401
        assert (
            http.get(stack.services["s3"]["environment"]["AWS_ENDPOINT_URL"] + "/minefire").status_code == 403
        )


def test_a_node_gets_the_moved_champion_but_cannot_move_an_alias(stack, tmp_path):
    as_node = stack.as_user("node", "MINEFIRE_READER_PASSWORD")
    succeeded(minefire("fetch", "models:/minefire@champion", "--out", tmp_path / "bundle", env=as_node))
    assert bundle_hash(tmp_path / "bundle") == bundle_hash(stack.root / "earlier")
    reply = httpx.post(
        f"{stack.mlflow}/api/2.0/mlflow/registered-models/alias",
        json={"name": "minefire", "alias": "champion", "version": "1"},
        auth=("node", SECRETS["MINEFIRE_READER_PASSWORD"]),
        trust_env=False,
        timeout=120,
    )
    assert reply.status_code == 403


def test_a_study_spreads_over_two_workers_and_survives_a_killed_one(stack, tmp_path, monkeypatch):
    parent = stack.prefect.start_run(studies=True)

    def training_the_candidate():
        assert not (state := stack.prefect.ended(parent)), state["message"]
        return next((f for f in stack.workers if any(f.glob(".minefire/checkpoints/*/checkpoint.pt"))), None)

    victim = stack.workers[stack.control.wait_for(training_the_candidate, "a worker to train the candidate")]
    worker = victim.prefect_worker()
    its_runs = worker.children(recursive=True)
    worker.kill()
    wait_until(lambda: not alive(its_runs), "the killed worker's run to end")

    state = stack.control.wait_for(lambda: stack.prefect.ended(parent), "the study")
    assert state["type"] == "COMPLETED", state["message"]
    children = sorted(run["state_type"] for run in stack.prefect.runs("minefire-train"))
    assert children == ["COMPLETED"] * 3 + ["CRASHED"]  # Nothing that had finished was trained again.
    assert not any((stack.workspace / ".minefire/variants/checkpoints").glob("*"))
    assert "already trained" in stack.prefect.log_of(stack.prefect.tasks(parent)["train@minefire-nano"])
    rows = json.loads((stack.workspace / "outputs/studies/ablation/metrics.json").read_text())
    assert "map50" in rows["capan"]

    as_admin = stack.as_user("admin", "MINEFIRE_PASSWORD")
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, as_admin[name])
    registry = Registry.open("minefire", stack.mlflow)
    runs = registry.client.search_runs([registry.experiment_id])
    assert [run.info.run_name for run in runs].count("report: ablation") == 1
    data_hash = registry.get(2).tags["data_hash"]
    trainings = {
        (run.data.tags["worker_folder"], run.data.tags["data_hash"])
        for run in runs
        if "result" in run.data.tags
    }
    assert trainings == {(str(folder), data_hash) for folder in stack.workers}

    shutil.rmtree(stack.workspace / ".dvc/cache")  # So the data has to come from S3
    succeeded(
        minefire("registry", "restore", "2", "--out", tmp_path / "then", cwd=stack.workspace, env=as_admin)
    )
    assert len(list((tmp_path / "then/outputs/dataset/images").iterdir())) == 84


def test_no_log_holds_a_secret(stack):
    logs = [
        *stack.root.glob("*.log"),
        *stack.workspace.glob("*.log"),
        *stack.workspace.glob(".minefire/servers/*.log"),
    ]
    assert len(logs) == 5
    assert [
        (log.name, name) for log in logs for name, secret in SECRETS.items() if secret in log.read_text()
    ] == []
