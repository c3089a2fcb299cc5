"""`tempocast keys`: creating, listing and revoking API keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tempocast.service.cli.environment import load_settings
from tempocast.service.cli.errors import fail
from tempocast.service.cli.options import Data
from tempocast.service.errors import ServiceError
from tempocast.service.store.rows import KeyScope

if TYPE_CHECKING:
    from tempocast.service.forecasting.context import Context

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Who or what has the key, such as nightly-import.")]
Scope = Annotated[KeyScope, typer.Option(help="Each includes those before it.")]


@contextmanager
def _opened(data: Path | None, *, may_be_new: bool = False) -> Iterator["Context"]:
    from tempocast.service.cli import server

    settings = load_settings(data)
    if not (settings.database_url or settings.data.exists()):
        if not may_be_new:
            fail(f"there is no database in {settings.data.resolve()}. Name the server's folder with --data.")
        typer.echo(f"Making a new database in {settings.data.resolve()}.", err=True)
    try:
        yield server.prepare(settings)
    except ServiceError as error:
        fail(str(error))


@app.command()
def create(name: Name, scope: Scope = "read", data: Data = None) -> None:
    """Print a new key. From then on the server asks for a key on every address."""
    from tempocast.service.forecasting.admin import api_keys

    if not re.fullmatch(r"\w[\w.@ -]{0,99}", name):
        fail("a key's name is up to 100 letters, digits, spaces and _ . @ -")
    with _opened(data, may_be_new=True) as context:
        print(api_keys.create_key(context, name, scope), flush=True)
    typer.echo(f"Made the {scope} key {name!r}. It cannot be shown again.", err=True)


@app.command("list")
def list_keys(data: Data = None) -> None:
    """Show each key's name, scope and times (UTC)."""
    from tempocast.service.forecasting.admin import api_keys

    with _opened(data) as context:
        keys = api_keys.keys(context)
    width = max([len("NAME"), *(len(key.name) for key in keys)])
    print(f"{'NAME':{width}}  SCOPE  {'CREATED':16}  REVOKED")
    for key in keys:
        revoked = f"{key.revoked_at:%F %R}" if key.revoked_at else "-"
        print(f"{key.name:{width}}  {key.scope:5}  {key.created_at:%F %R}  {revoked}")


@app.command()
def revoke(name: Name, data: Data = None) -> None:
    """Stop a key at once, in every process. Keys stay required even if it was the last."""
    from tempocast.service.forecasting.admin import api_keys

    with _opened(data) as context:
        api_keys.revoke_key(context, name)
    typer.echo(f"Revoked {name!r}.", err=True)


@app.command()
def clear(data: Data = None, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Delete every key, so that loopback needs none again. Other addresses stay closed."""
    from tempocast.service.forecasting.admin import api_keys

    with _opened(data) as context:
        if yes or typer.confirm("Open the server to all who reach it on loopback, a proxy too?", abort=True):
            api_keys.clear_keys(context)
