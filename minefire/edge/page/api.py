"""The node's HTTP routes. Work that takes a lock or touches the disk runs off the event loop."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from minefire.alarms.settings import Polygon
from minefire.core.detections import Detection
from minefire.core.drawing import draw_detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, encode_jpeg, read_image
from minefire.core.letterbox import resize_long_side
from minefire.core.settings import Settings
from minefire.edge.cameras.alarms import MAX_MUTE_MINUTES
from minefire.edge.cameras.coverage import SILENCE_SECONDS
from minefire.edge.cameras.watch import Watch
from minefire.edge.events.event import ListedRecord, Query, Record, Verdict
from minefire.edge.node import Node
from minefire.edge.page.web import (
    MAX_MASKS_BYTES,
    USER_HEADER,
    NodeView,
    Overview,
    json_response,
    page_app,
    read_body,
    read_query,
    records_response,
)
from minefire.runtime.replay import replay

_DISK_SECONDS = 1
_PICTURE_SIZE = 640
_PICTURE_QUALITY = 75


class _Mute(Settings):
    minutes: float = Field(ge=0, le=MAX_MUTE_MINUTES, strict=True)
    reason: str | None = Field(None, max_length=200, pattern=r"^\P{Cc}*$")


class _Mark(Settings):
    verdict: Verdict | None


class _Masks(Settings):
    masks: tuple[Polygon, ...] = Field(max_length=32)


def build_app(node: Node) -> Starlette:
    api, alarm, camera = _Api(node), "/api/alarms/{id}", "/api/cameras/{name}"
    return page_app(
        [
            Route("/healthz", api.health),
            Route("/metrics", api.metrics),
            Route("/api/status", api.status),
            Route("/api/overview", api.overview),
            Route("/api/events", api.events),
            Route("/api/alarms", api.alarms),
            Route(f"{alarm}/snapshot.jpg", api.snapshot),
            Route(f"{alarm}/boxes.jpg", api.snapshot_with_boxes),
            Route(f"{alarm}/clip.mp4", api.clip),
            Route(f"{alarm}/acknowledge", api.acknowledge, methods=["POST"]),
            Route(f"{alarm}/mark", api.mark, methods=["POST"]),
            Route(f"{camera}/live.jpg", api.live),
            Route(f"{camera}/mute", api.mute, methods=["POST"]),
            Route(f"{camera}/masks", api.save_masks, methods=["POST"], max_body_size=MAX_MASKS_BYTES),
            Route(f"{camera}/try-masks", api.try_masks, methods=["POST"], max_body_size=MAX_MASKS_BYTES),
        ]
    )


class _Api:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._replaying = asyncio.Lock()

    async def health(self, _: Request) -> Response:
        self._refuse_if_stale()
        return PlainTextResponse("ok") if self._node.status.is_watching else PlainTextResponse("fault", 503)

    async def status(self, _: Request) -> Response:
        self._refuse_if_stale()
        return json_response(self._node.status)

    async def overview(self, request: Request) -> Response:
        self._refuse_if_stale()
        status, records = self._node.status, {}
        if ids := tuple(alarm.id for alarm in (*status.alarms, *status.ended_alarms)):
            with suppress(MinefireError, TimeoutError):  # A failing disk must not hide an alarm.
                listed = await asyncio.wait_for(
                    asyncio.to_thread(self._records, Query(ids=ids)), _DISK_SECONDS
                )
                records = {record.event.id: record for record in listed}
        node = NodeView(name=status.node, last_contact=datetime.now(UTC), status=status, records=records)
        return json_response(Overview(name=status.node, is_site=False, user=request.user, nodes=[node]))

    def metrics(self, _: Request) -> Response:
        self._refuse_if_stale()
        return Response(self._node.metrics.render(self._node.status), media_type=CONTENT_TYPE_LATEST)

    def events(self, request: Request) -> Response:
        return records_response(self._records(read_query(request, alarms_only=False)))

    def alarms(self, request: Request) -> Response:
        return records_response(self._records(read_query(request, alarms_only=True)))

    def snapshot(self, request: Request) -> Response:
        return FileResponse(_existing(self._node.recorder.snapshot(self._alarm(request).event.id)))

    def snapshot_with_boxes(self, request: Request) -> Response:
        event = self._alarm(request).event
        return _picture(read_image(_existing(self._node.recorder.snapshot(event.id))), event.detections)

    def clip(self, request: Request) -> Response:
        return FileResponse(_existing(self._node.recorder.clip(self._alarm(request).event.id)))

    def live(self, request: Request) -> Response:
        if not (latest := self._watch(request).latest):
            raise HTTPException(404, "This camera has sent no picture yet.")
        return _picture(latest.pixels, latest.detections)

    def acknowledge(self, request: Request) -> Response:
        self._node.journal.acknowledge(self._alarm(request), _who(request))
        return Response(status_code=204)

    async def mark(self, request: Request) -> Response:
        record, body = await run_in_threadpool(self._alarm, request), await read_body(request, _Mark)
        await run_in_threadpool(self._node.journal.mark, record, body.verdict, _who(request))
        return Response(status_code=204)

    async def mute(self, request: Request) -> Response:
        watch, body = self._watch(request), await read_body(request, _Mute)
        await run_in_threadpool(watch.alarms.mute, time.monotonic(), body.minutes, _who(request), body.reason)
        return Response(status_code=204)

    async def save_masks(self, request: Request) -> Response:
        watch, body = self._watch(request), await read_body(request, _Masks)
        await run_in_threadpool(self._node.draw_masks, watch.name, body.masks, _who(request))
        return Response(status_code=204)

    async def try_masks(self, request: Request) -> Response:
        watch, body = self._watch(request), await read_body(request, _Masks)
        if self._replaying.locked():  # A replay costs as much as many cameras.
            raise HTTPException(409, "Another clip is being replayed. Try again when it is done.")
        async with self._replaying:
            return await run_in_threadpool(self._replay_last_alarm, watch, body.masks)

    def _replay_last_alarm(self, watch: Watch, masks: tuple[Polygon, ...]) -> Response:
        """Also without the masks, as a clip is smaller than the live view and may not alarm at all."""
        settings, model = self._node.settings.cameras[watch.name], self._node.model
        if not (
            model
            and (last := self._node.journal.records(Query(alarms_only=True, camera=watch.name, limit=1)))
        ):
            raise HTTPException(404, "This camera has had no alarm." if model else "The node has no model.")
        clip = _existing(self._node.recorder.clip(last[0].event.id))

        def count_alarms(drawn: tuple[Polygon, ...]) -> int:
            masked = settings.model_copy(update={"masks": (*settings.masks, *drawn)})
            return len(replay(model.detector, clip, masked, settings.fps).alarms)

        counts = {"alarms_without": count_alarms(()), "alarms_with": count_alarms(masks)}
        return JSONResponse({"time": last[0].event.time.isoformat(), **counts})

    def _records(self, query: Query) -> list[ListedRecord]:
        """Newest first."""
        return [self._node.recorder.listed(record) for record in self._node.journal.records(query)[::-1]]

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


def _who(request: Request) -> str | None:
    """A name that the site's page passes on cannot be checked, so the login is recorded with it."""
    login: str | None = request.user.name
    person = "".join(filter(str.isprintable, unquote(request.headers.get(USER_HEADER, ""))))[:64]
    return f"{person} (via {login or 'the site'})" if person else login


def _existing(path: Path) -> Path:
    if not path.exists():
        raise HTTPException(404, "It is not recorded yet, or was removed to keep under the disk cap.")
    return path


def _picture(frame: Pixels, detections: Iterable[Detection]) -> Response:
    scale = _PICTURE_SIZE / max(frame.shape[:2])
    scaled = [
        Detection(label, score, (x1 * scale, y1 * scale, x2 * scale, y2 * scale))
        for label, score, (x1, y1, x2, y2) in detections
    ]
    drawn = draw_detections(resize_long_side(frame, _PICTURE_SIZE), scaled)
    return Response(encode_jpeg(drawn, _PICTURE_QUALITY), media_type="image/jpeg")
