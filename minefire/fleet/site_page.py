"""One page for all nodes. It runs the node page's browser code, and passes pictures and actions through."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from minefire.core.errors import MinefireError
from minefire.edge.page.server import PageServer
from minefire.edge.page.web import (
    MAX_MASKS_BYTES,
    USER_HEADER,
    Overview,
    json_response,
    page_app,
    read_query,
    records_response,
)
from minefire.edge.settings import PageSettings
from minefire.edge.workers import Workers
from minefire.fleet.settings import FleetSettings
from minefire.fleet.site import Site, following
from minefire.fleet.status import HashOf

_FORWARDED = {
    "GET": {("alarms", "boxes.jpg"), ("alarms", "clip.mp4"), ("cameras", "live.jpg")},
    "POST": {
        ("alarms", "acknowledge"),
        ("alarms", "mark"),
        ("cameras", "mute"),
        ("cameras", "masks"),
        ("cameras", "try-masks"),
    },
}
_REPLAY_SECONDS = 280
_FORWARD_SECONDS = 4  # Less than the browser waits, so that it gets the cause


@contextmanager
def serving_site(
    settings: FleetSettings, page: PageSettings, workspace: Path, model: str, hash_of: HashOf
) -> Iterator[Workers]:
    """Serves from threads of this process. Their `check()` raises if one has failed."""
    workers = Workers()
    with following(settings, workspace, model, hash_of, workers) as site:
        workers.start("site page", PageServer(_build_app(site, workspace.resolve().name), page).run)
        yield workers


def _build_app(site: Site, name: str) -> Starlette:
    async def overview(request: Request) -> Response:
        return json_response(Overview(name=name, is_site=True, user=request.user, nodes=site.views()))

    def history(request: Request) -> Response:
        query = read_query(request, alarms_only=request.url.path.endswith("alarms"))
        nodes = [node for node in site.nodes if request.query_params.get("node", node) == node]
        return records_response(site.archive.find(query, nodes))

    async def forward(request: Request) -> Response:
        node = site.nodes.get(request.path_params["node"])
        kind, key, what = (request.path_params[part] for part in ("kind", "key", "what"))
        if not node or (kind, what) not in _FORWARDED.get(request.method, ()):
            raise HTTPException(404)
        headers = {"Content-Type": "application/json", USER_HEADER: quote(request.user.name or "")}
        if (part := request.headers.get("range")) and part.isascii():
            headers["Range"] = part
        path, body = f"api/{kind}/{quote(key, safe='')}/{what}", await request.body()
        seconds = _REPLAY_SECONDS if what == "try-masks" else _FORWARD_SECONDS
        try:
            reply, content = await run_in_threadpool(
                node.client.send, request.method, path, body, headers, seconds
            )
        except MinefireError as error:
            raise HTTPException(502, str(error)) from None
        if request.method == "POST":
            node.has_news.set()
        # The type is never the node's word, so that a node cannot put a page of its own on this origin.
        media_type = (reply.is_success and mimetypes.guess_type(what)[0]) or "text/plain"
        ranges = {
            key: reply.headers[key] for key in ("Accept-Ranges", "Content-Range") if key in reply.headers
        }
        return Response(content, reply.status_code, ranges, media_type)

    to_a_node = "/api/nodes/{node}/{kind}/{key}/{what}"
    return page_app(
        [
            Route("/api/overview", overview),
            Route("/api/alarms", history),
            Route("/api/events", history),
            Route(to_a_node, forward, methods=["GET", "POST"], max_body_size=MAX_MASKS_BYTES),
        ]
    )
