"""The limit on a request body's size. It is 1 MiB, unless the route raises it before it reads the body."""

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

_SCOPE_KEY = "tempocast.body_limit"
_DEFAULT = 2**20, None


def has_body(headers: dict[bytes, bytes]) -> bool:
    return b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"


def allow(scope: Scope, size: int, setting: str) -> None:
    """Raises this request's limit to `size` bytes. A 413 response names the `setting` that it came from."""
    scope[_SCOPE_KEY] = size, setting


def enforce(scope: Scope, receive: Receive, declared: int) -> Receive:
    """Wraps `receive`, and raises 413 once the declared length or the bytes received pass the limit."""
    received = 0

    def check(size: int) -> None:
        limit, setting = scope.get(_SCOPE_KEY, _DEFAULT)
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
