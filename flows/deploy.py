"""Registers the work pools, the deployments and the automations. It runs at each start."""

import json
import os
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect import Flow, get_client
from prefect.blocks.webhook import Webhook
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.events.actions import CallWebhook, ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from minefire.flows.retrain import retrain
from minefire.flows.train import train
from minefire.pipeline.processes.environment import WEBHOOK, pool_name
from minefire.pipeline.settings import Params

SILENCE = timedelta(seconds=75)  # Two heartbeats missed

_TAG = "minefire"
_RUN = "prefect.flow-run"
_OURS: dict[str, Any] = {
    "match": {"prefect.resource.id": f"{_RUN}.*"},
    "match_related": {"prefect.resource.id": f"prefect.tag.{_TAG}"},
}


def deploy(params: Params) -> bool:
    """Returns whether someone has paused the retraining, which a restart leaves as it is."""
    when = params.retraining
    schedule = Cron(when.cron, timezone=when.timezone, slug="retraining") if when.cron else None
    retraining = _deploy(
        retrain, params.registry.name, pool_name("workspace", params.registry.name), schedule
    )
    for kind in ("cpu", "gpu"):
        _deploy(train, kind, pool_name(kind))
    _mark_silent_runs_crashed()
    _report_crashes()
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment(retraining)
    return deployment.paused or not any(each.active for each in deployment.schedules)


def _deploy(flow: Flow[..., Any], name: str, pool: str, schedule: Schedule | None = None) -> UUID:
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
    deployment: Any = flow.to_deployment(
        name,
        schedules=[schedule] if schedule else [],
        work_pool_name=pool,
        tags=[_TAG],
        entrypoint_type=EntrypointType.MODULE_PATH,
        # The flows are installed, so Prefect's supervisor would have no code to fetch.
        job_variables={"command": "python3 -m prefect.engine"},
    )
    return UUID(str(deployment.apply()))


def _mark_silent_runs_crashed() -> None:
    """A killed worker cannot report itself, and its run would stay `Running` for ever."""
    ends = {f"{_RUN}.{name}" for name in ("Completed", "Failed", "Cancelled", "Crashed")}
    trigger = EventTrigger(
        **_OURS,
        after={f"{_RUN}.Pending", f"{_RUN}.heartbeat"},
        expect={f"{_RUN}.heartbeat", *ends},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=SILENCE,
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message="Its worker has gone silent.")
    _add(AutomationCore(name="minefire: mark silent runs crashed", trigger=trigger, actions=[crash]))


def _report_crashes() -> None:
    name = "minefire: report crashes"
    if not (url := os.environ.get(WEBHOOK)):
        with get_client(sync_client=True) as client:
            for known in client.read_automations_by_name(name):
                client.delete_automation(known.id)
        return
    webhook: Any = Webhook.model_validate({"url": url, "headers": {"Content-Type": "application/json"}})
    text = "Run {{ flow_run.id }} crashed. The next run goes on from its checkpoint."
    call = CallWebhook(
        block_document_id=webhook.save("minefire", overwrite=True),
        payload=json.dumps({"event": "crashed", "text": text}),
    )
    trigger = EventTrigger(**_OURS, expect={f"{_RUN}.Crashed"}, for_each={"prefect.resource.id"})
    _add(AutomationCore(name=name, trigger=trigger, actions=[call]))


def _add(automation: AutomationCore) -> None:
    """One that exists is kept, since a new one would forget the runs that it was watching."""
    with get_client(sync_client=True) as client:
        if not client.read_automations_by_name(automation.name):
            client.create_automation(automation)
