"""Posts each event as JSON."""

import ssl

import httpx

from minefire.core.errors import MinefireError, TransientError
from minefire.edge.events.event import Event
from minefire.edge.setting_types import reveal
from minefire.edge.settings import WebhookSettings

_ABOUT_THIS_EVENT = (400, 409, 413, 422)


class Webhook:
    """Sends events to one address."""

    def __init__(self, settings: WebhookSettings) -> None:
        self._url = settings.url.get_secret_value()
        headers = {"Content-Type": "application/json"}
        if token := reveal(settings.token):
            headers["Authorization"] = f"Bearer {token}"
        trust = ssl.create_default_context(cafile=settings.ca_file)
        self._client = httpx.Client(headers=headers, verify=trust, timeout=10)

    def send(self, event: Event) -> None:
        """No message quotes the address, which may hold a key."""
        headers = {"Idempotency-Key": event.id}
        try:
            with self._client.stream(
                "POST", self._url, content=event.model_dump_json(), headers=headers
            ) as reply:
                if reply.is_success:
                    return
        except httpx.ConnectError as error:
            raise TransientError(f"the webhook cannot be reached: {error}") from None
        except httpx.HTTPError as error:
            raise TransientError(f"the webhook does not answer ({type(error).__name__})") from None
        kind = MinefireError if reply.status_code in _ABOUT_THIS_EVENT else TransientError
        raise kind(f"the webhook answers with status {reply.status_code}")
