"""What the node's page and the site's page share: the browser code, its overview, and reading requests."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from minefire.core.errors import MinefireError, TransientError
from minefire.edge.events.event import ListedRecord, Query
from minefire.edge.page.accounts import User
from minefire.edge.status import FORMAT_VERSION, NodeStatus

MAX_BODY_BYTES = 1024
MAX_RECORDS = 25_000  # In one listing: about 15 MB, and more than a node without paging kept
MAX_MASKS_BYTES = 64 * 1024
USER_HEADER = "Minefire-User"  # The person for whom the site's page acts, percent-encoded
_DEFAULT_LIMIT = "100"
_PARAMETERS = ("camera", "since", "until", "state", "before", "after", "limit")

Body = TypeVar("Body", bound=BaseModel)


class NodeView(BaseModel):
    """One node on a page."""

    name: str
    error: str | None = None  # Why it does not answer; `status` is then its last answer.
    last_contact: datetime | None = None
    status: NodeStatus | None = None
    lags: bool | None = None
    records: dict[str, ListedRecord] = {}  # Of its open alarms, by id


class Overview(BaseModel):
    """All that a page shows but its history."""

    name: str
    is_site: bool
    user: User
    nodes: list[NodeView]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))


def page_app(routes: Sequence[Route]) -> Starlette:
    """`routes`, and the browser code at every other path."""
    static = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Starlette(
        routes=[*routes, static], exception_handlers={MinefireError: _explain}, max_body_size=MAX_BODY_BYTES
    )


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 503 if isinstance(error, TransientError) else 409)


def json_response(content: BaseModel) -> Response:
    return Response(content.model_dump_json(), media_type="application/json")


def records_response(newest_first: Iterable[ListedRecord]) -> Response:
    records = [record.model_dump(mode="json") for record in newest_first]
    return JSONResponse({"format_version": FORMAT_VERSION, "records": records})


def read_query(request: Request, alarms_only: bool) -> Query:
    """Unknown parameters are ignored."""
    given = {key: value for key, value in request.query_params.items() if key in _PARAMETERS}
    limit = given.get("limit", _DEFAULT_LIMIT)
    if not (limit.isdecimal() and len(limit) < 9):
        raise HTTPException(422, "limit: give a whole number")
    try:
        return Query.model_validate(
            given | {"alarms_only": alarms_only, "limit": min(int(limit), MAX_RECORDS)}
        )
    except ValidationError as error:
        raise _unprocessable(error) from None


async def read_body(request: Request, body: type[Body]) -> Body:
    try:
        return body.model_validate_json(await request.body())
    except ValidationError as error:
        raise _unprocessable(error) from None


def _unprocessable(error: ValidationError) -> HTTPException:
    fault = error.errors()[0]
    return HTTPException(422, f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}")
