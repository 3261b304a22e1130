"""Checks the data. Training depends on the file that only a pass leaves behind."""

import logging

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.data.prepare import PreparedData
from minefire.pipeline.data import data_state
from minefire.pipeline.inventory import check_inventory, extend_inventory
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import DATASET, VALIDATED, VALIDATION, experiment_name
from minefire.validation.check import check_data

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    prepared = PreparedData.load(DATASET)
    # An experiment may try any data, and must not become the version that later runs are compared with.
    state = None if experiment_name() else data_state(params)
    if state and not prepared.problems:
        prepared.problems.extend(check_inventory(params, prepared.dataset))
    verdict = check_data(prepared, VALIDATION, state)
    if not verdict.passed:
        raise MinefireError(verdict.summary)
    if state:
        extend_inventory(params, prepared.dataset)
    log.info("%s", verdict.summary)
    write_atomically(VALIDATED, prepared.dataset.digest + "\n")
