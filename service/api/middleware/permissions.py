"""Who may ask for what. Each function gives a refusal, or None."""

import re
from functools import lru_cache

from fastapi import Response

from tempocast.service.api.problems import problem
from tempocast.service.settings import is_loopback
from tempocast.service.store.rows import AuthContext

READS = ("GET", "HEAD")
SCOPES = ("read", "write", "admin")  # each includes those before it

PUBLIC = re.compile(r"/(health|ready|docs|openapi\.json|favicon\.ico|static/.*|static-offline-docs/.*)?")
FORECASTS = re.compile(r"/v1/models/([\w.-]{1,100})/(forecast|table)")
_STORES_NOTHING = re.compile(r"/v1/(plan|models/[^/]+/(forecast|scenario))")
_LINKS = re.compile(r"/v1/models/[^/]+/links(/|$)")
_WHOLE = re.compile(r"/v1/(datasets|models)/[^/]+/*")

_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@lru_cache(maxsize=64)
def foreignness(
    raw_host: bytes, raw_origin: bytes | None, hosts: frozenset[str], origins: frozenset[str]
) -> str | None:
    """Without keys, only pages of this very server may call it: a browser names any other in Host or Origin."""
    authority = raw_host.decode("latin-1").lower()
    host = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
    if not is_loopback(host) and host not in hosts:
        return f"This server does not answer to the host {host!r}. TEMPOCAST_ALLOWED_HOSTS allows more."
    if raw_origin is not None:
        origin = raw_origin.decode("latin-1").lower()
        if origin not in (f"http://{authority}", f"https://{authority}", *origins):
            return f"Pages from {origin!r} may not call this server. TEMPOCAST_ALLOWED_ORIGINS allows more."
    return None


def refuse_key(standing: AuthContext, method: str, path: str, *, given: bool) -> Response | None:
    if standing.scope not in SCOPES:
        cause = "This key is unknown or revoked." if given else "This server needs a key: `Authorization: Bearer KEY`."
        return problem(401, f"{cause} `tempocast keys create` makes one.", headers=_CHALLENGE)
    needed = _scope_for(method, path)
    if SCOPES.index(standing.scope) < SCOPES.index(needed):
        return problem(403, f"This request needs a key with the {needed} scope, and this one has {standing.scope}.")
    return None


def refuse_link(standing: AuthContext, method: str, route: str | None) -> Response | None:
    if standing.linked_model_id is None:
        detail = "This link is unknown or revoked. A key goes in the Authorization header, never in `token`."
        return problem(401, detail, headers=_CHALLENGE)
    if (
        method not in READS
        or standing.linked_model_id != standing.model_id
        or route not in ("forecast", standing.scope)
    ):
        opened = "forecast and table" if standing.scope == "table" else "forecast"
        return problem(403, f"This link only reads its own model's {opened}.")
    return None


def _scope_for(method: str, path: str) -> str:
    if _LINKS.match(path) or (method == "DELETE" and _WHOLE.fullmatch(path)):
        return "admin"
    return "read" if method in READS or (method == "POST" and _STORES_NOTHING.fullmatch(path)) else "write"
