"""The web page: static files that call the same API as any other client."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from tempocast.service import sample

FOLDER = Path(__file__).parents[2] / "web"

# Trusted types make the browser refuse any string as markup, so users' text cannot be anything but text.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # or an upgrade would mix old modules with new ones
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def install(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text
    files = _Files(directory=FOLDER)
    # A browser would otherwise find the modules one import at a time.
    modules = [*sorted(path.name for path in FOLDER.glob("*.js")), "views/model.js", "views/forecast.js"]
    preloads = ", ".join(f"<static/{module}>; rel=modulepreload" for module in modules)

    async def index(request: Request) -> Response:
        response = await files.get_response("index.html", request.scope)
        response.headers["link"] = preloads
        return response

    app.add_route("/", index)
    app.add_route("/static/sales.csv", lambda _: Response("\n".join(sample.lines()), media_type="text/csv"))
    app.mount("/static", files)
