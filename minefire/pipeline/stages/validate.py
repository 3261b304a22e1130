"""Checks the data. Training depends on the file that only a pass leaves behind."""

import logging

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.data.prepare import PreparedData
from minefire.pipeline.data import data_state
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import DATASET, VALIDATED, VALIDATION
from minefire.validation.check import check_data

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    prepared = PreparedData.load(DATASET)
    verdict = check_data(prepared, VALIDATION, data_state(params))
    if not verdict.passed:
        raise MinefireError(verdict.summary)
    log.info("%s", verdict.summary)
    write_atomically(VALIDATED, prepared.dataset.digest + "\n")
