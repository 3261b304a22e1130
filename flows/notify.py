"""Tells a webhook of failures and promotions. Its address is a secret, so it is never logged."""

import logging
import os
from typing import Any

import httpx
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun
from prefect.states import State

from minefire.core.errors import TransientError
from minefire.pipeline.processes.environment import WEBHOOK

log = logging.getLogger(__name__)


def notify(event: str, text: str, **fields: object) -> None:
    """A webhook that stays down does not fail the run that it was to hear of."""
    if os.environ.get(WEBHOOK):
        state = _post({"event": event, "text": text, **fields}, return_state=True)
        if not state.is_completed():
            log.warning("The webhook was not told: %s", state.message)


def notify_of_failure(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    notify("failed", f"Retraining failed in run {flow_run.name}. {state.message}")


@task(
    name="webhook", task_run_name="webhook", retries=3, retry_delay_seconds=[1, 5, 15], cache_policy=NO_CACHE
)
def _post(message: dict[str, object]) -> None:
    try:
        response = httpx.post(os.environ[WEBHOOK], json=message, timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise TransientError(f"{WEBHOOK} cannot be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise TransientError(f"{WEBHOOK} answered {response.status_code}.")
