"""What every request passes first: who may ask, and how much it may send."""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tempocast.service.api.problems import problem
from tempocast.service.forecasting.context import Context
from tempocast.service.settings import is_loopback

BODY_LIMIT = "tempocast.body_limit"  # a route that takes rows sets this key of the scope: bytes, and their setting
SMALL_BODY = 2**20, None


class Guard:
    """Without keys, only pages of this very server may call it: a browser names any other in Host or Origin."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._settings = app, context.settings
        self._last_allowed: tuple[bytes, bytes | None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        caller = headers.get(b"host", b""), headers.get(b"origin")
        if caller != self._last_allowed:
            if refusal := self._refusal(*caller):
                return await problem(403, refusal)(scope, receive, send)
            self._last_allowed = caller
        if scope["method"] == "GET":
            return await self._app(scope, receive, send)
        if not headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
            # `curl -d` calls JSON a form. Uploads are recognised by their content, so nothing else reads this.
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        return await self._app(scope, _limited(scope, receive, int(headers.get(b"content-length", 0))), send)

    def _refusal(self, raw_host: bytes, raw_origin: bytes | None) -> str | None:
        authority = raw_host.decode("latin-1").lower()
        host = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        if not is_loopback(host) and host not in self._settings.allowed_hosts:
            return f"This server does not answer to the host {host!r}. TEMPOCAST_ALLOWED_HOSTS allows more."
        if raw_origin is not None:
            origin = raw_origin.decode("latin-1").lower()
            if origin not in (f"http://{authority}", f"https://{authority}", *self._settings.allowed_origins):
                return f"Pages from {origin!r} may not call this server. TEMPOCAST_ALLOWED_ORIGINS allows more."
        return None


def _limited(scope: Scope, receive: Receive, declared: int) -> Receive:
    received = 0

    def check(size: int) -> None:
        limit, setting = scope.get(BODY_LIMIT, SMALL_BODY)
        if size > limit:
            remedy = f" {setting} raises the limit." if setting else ""
            raise HTTPException(413, f"The body is larger than {limit} bytes.{remedy}")

    async def limited() -> Message:
        nonlocal received
        check(declared)
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return limited
