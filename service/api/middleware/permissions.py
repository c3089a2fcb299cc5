"""Authorisation rules for hosts, origins, keys and links. Each check returns a refusal, or None."""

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
_READ_ONLY_POSTS = re.compile(r"/v1/(plan|models/[^/]+/(forecast|scenario))")
_LINKS = re.compile(r"/v1/models/[^/]+/links(/|$)")
_DATASET_OR_MODEL = re.compile(r"/v1/(datasets|models)/[^/]+/*")

_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@lru_cache(maxsize=64)
def cross_origin_error(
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


def refuse_key(auth: AuthContext, method: str, path: str, *, given: bool) -> Response | None:
    if auth.scope not in SCOPES:
        cause = "This key is unknown or revoked." if given else "This server needs a key: `Authorization: Bearer KEY`."
        return problem(401, f"{cause} `tempocast keys create` makes one.", headers=_CHALLENGE)
    needed = _scope_for(method, path)
    if SCOPES.index(auth.scope) < SCOPES.index(needed):
        return problem(403, f"This request needs a key with the {needed} scope, and this one has {auth.scope}.")
    return None


def refuse_link(auth: AuthContext, method: str, route: str | None) -> Response | None:
    if auth.linked_model_id is None:
        detail = "This link is unknown or revoked. A key goes in the Authorization header, never in `token`."
        return problem(401, detail, headers=_CHALLENGE)
    if method not in READS or auth.linked_model_id != auth.model_id or route not in ("forecast", auth.scope):
        opened = "forecast and table" if auth.scope == "table" else "forecast"
        return problem(403, f"This link only reads its own model's {opened}.")
    return None


def _scope_for(method: str, path: str) -> str:
    if _LINKS.match(path) or (method == "DELETE" and _DATASET_OR_MODEL.fullmatch(path)):
        return "admin"
    return "read" if method in READS or (method == "POST" and _READ_ONLY_POSTS.fullmatch(path)) else "write"
