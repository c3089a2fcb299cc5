"""Serving under a path such as /forecasts, behind a proxy that may or may not remove that path from its requests.

Between the two middlewares a path has no root, so authentication and the response cache need not know of one.
"""

from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class StripRootPath:
    """Runs before authentication."""

    def __init__(self, app: ASGIApp, root: str) -> None:
        self._app, self._root = app, root

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if scope["path"] == self._root:  # the page's links are relative, so they need the slash
                return await RedirectResponse(f"{self._root}/")(scope, receive, send)
            if scope["path"].startswith(f"{self._root}/"):
                scope["path"] = scope["path"].removeprefix(self._root)
        return await self._app(scope, receive, send)


class AddRootPath:
    """Runs just before routing. It gives FastAPI the root for its URLs, and adds it to the routes' Location headers."""

    def __init__(self, app: ASGIApp, root: str) -> None:
        self._app, self._root = app, root

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["root_path"], scope["path"] = self._root, self._root + scope["path"]

        async def send_with_root(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    (name, self._root.encode() + value if name == b"location" and value.startswith(b"/") else value)
                    for name, value in message.get("headers", ())
                ]
            await send(message)

        return await self._app(scope, receive, send_with_root)
