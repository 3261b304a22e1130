"""The node's HTTP routes. Work that takes a lock or touches the disk runs off the event loop."""

import time
from pathlib import Path
from typing import TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from minefire.core.images import read_image
from minefire.core.settings import Settings
from minefire.edge.cameras.alarms import MAX_MUTE_MINUTES
from minefire.edge.cameras.watch import SILENCE_SECONDS, Watch
from minefire.edge.events.event import Query, Record, Verdict
from minefire.edge.node import Node
from minefire.edge.page.pictures import picture
from minefire.edge.status import FORMAT_VERSION

MAX_BODY_BYTES = 1024
_EVENTS_BY_DEFAULT = 100

Body = TypeVar("Body", bound=Settings)


class Mute(Settings):
    minutes: float = Field(ge=0, le=MAX_MUTE_MINUTES, strict=True)


class Mark(Settings):
    verdict: Verdict


def build_app(node: Node) -> Starlette:
    api = _Api(node)
    routes = [
        Route("/healthz", api.health),
        Route("/metrics", api.metrics),
        Route("/api/status", api.status),
        Route("/api/events", api.events),
        Route("/api/alarms", api.alarms),
        Route("/api/alarms/{id}/snapshot.jpg", api.snapshot),
        Route("/api/alarms/{id}/boxes.jpg", api.snapshot_with_boxes),
        Route("/api/alarms/{id}/clip.mp4", api.clip),
        Route("/api/alarms/{id}/acknowledge", api.acknowledge, methods=["POST"]),
        Route("/api/alarms/{id}/mark", api.mark, methods=["POST"]),
        Route("/api/cameras/{name}/live.jpg", api.live),
        Route("/api/cameras/{name}/mute", api.mute, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, max_body_size=MAX_BODY_BYTES)


class _Api:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def health(self, _: Request) -> Response:
        self._refuse_if_stale()
        return PlainTextResponse("ok") if self._node.status.is_watching else PlainTextResponse("fault", 503)

    async def status(self, _: Request) -> Response:
        self._refuse_if_stale()
        return Response(self._node.status.model_dump_json(), media_type="application/json")

    def metrics(self, _: Request) -> Response:
        self._refuse_if_stale()
        return Response(self._node.metrics.render(self._node.status), media_type=CONTENT_TYPE_LATEST)

    def events(self, request: Request) -> Response:
        return self._list(request, alarms_only=False)

    def alarms(self, request: Request) -> Response:
        return self._list(request, alarms_only=True)

    def snapshot(self, request: Request) -> Response:
        return FileResponse(_existing(self._node.recorder.snapshot(self._alarm(request).event.id)))

    def snapshot_with_boxes(self, request: Request) -> Response:
        event = self._alarm(request).event
        pixels = read_image(_existing(self._node.recorder.snapshot(event.id)))
        return Response(picture(pixels, event.detections), media_type="image/jpeg")

    def clip(self, request: Request) -> Response:
        return FileResponse(_existing(self._node.recorder.clip(self._alarm(request).event.id)))

    def live(self, request: Request) -> Response:
        if not (latest := self._watch(request).latest):
            raise HTTPException(404, "This camera has sent no picture yet.")
        return Response(picture(latest.pixels, latest.detections), media_type="image/jpeg")

    def acknowledge(self, request: Request) -> Response:
        self._node.journal.acknowledge(self._alarm(request))
        return Response(status_code=204)

    async def mark(self, request: Request) -> Response:
        record, body = self._alarm(request), await _read(request, Mark)
        await run_in_threadpool(self._node.journal.mark, record, body.verdict)
        return Response(status_code=204)

    async def mute(self, request: Request) -> Response:
        watch, body = self._watch(request), await _read(request, Mute)
        await run_in_threadpool(watch.alarms.mute, time.monotonic(), body.minutes)
        return Response(status_code=204)

    def _list(self, request: Request, alarms_only: bool) -> Response:
        """Newest first."""
        limit = request.query_params.get("limit", str(_EVENTS_BY_DEFAULT))
        if not (limit.isdecimal() and len(limit) < 9):
            raise HTTPException(422, "limit: give a whole number")
        records = self._node.journal.records(Query(alarms_only=alarms_only, limit=int(limit)))
        listed = [self._node.recorder.listed(record).model_dump(mode="json") for record in records[::-1]]
        return JSONResponse({"format_version": FORMAT_VERSION, "records": listed})

    def _refuse_if_stale(self) -> None:
        """An old "all is well" would be worse than no answer."""
        if time.monotonic() - self._node.ticked_at > SILENCE_SECONDS:
            raise HTTPException(503, "stalled")

    def _watch(self, request: Request) -> Watch:
        if not (watch := self._node.watches.get(request.path_params["name"])):
            raise HTTPException(404, "No such camera.")
        return watch

    def _alarm(self, request: Request) -> Record:
        record = self._node.journal.get(request.path_params["id"])
        if not (record and record.is_alarm):
            raise HTTPException(404, "No such alarm.")
        return record


def _existing(path: Path) -> Path:
    if not path.exists():
        raise HTTPException(404, "It is not recorded yet, or was removed to keep under the disk cap.")
    return path


async def _read(request: Request, body: type[Body]) -> Body:
    try:
        return body.model_validate_json(await request.body())
    except ValidationError as error:
        fault = error.errors()[0]
        raise HTTPException(422, f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}") from None
