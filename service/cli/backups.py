"""`tempocast backup` and `tempocast restore`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tempocast.service.cli.environment import load_settings
from tempocast.service.cli.errors import fail
from tempocast.service.cli.options import Data
from tempocast.service.errors import ServiceError, cause

if TYPE_CHECKING:
    from tempocast.service.store.database import Database

app = typer.Typer()


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], data: Data = None) -> None:
    """Write all data, models and keys to one file. The service can go on running."""
    from tempocast.service.forecasting.admin import backups

    with _database(data, "backup") as database:
        typer.echo(f"Wrote {backups.write(database, file)} rows to {file}.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup, or a tempocast.db.")],
    data: Data = None,
) -> None:
    """Fill an empty database from a backup, or move from SQLite to PostgreSQL."""
    from tempocast.service.forecasting.admin import backups

    with _database(data, "restore") as database:
        typer.echo(f"Restored {backups.restore(database, file)} rows from {file}.")


@contextmanager
def _database(data: Path | None, task: str) -> Iterator["Database"]:
    from sqlalchemy.exc import SQLAlchemyError

    from tempocast.service.store.database import Database

    try:
        yield Database(load_settings(data).database)
    except ServiceError as error:
        fail(str(error))
    except (SQLAlchemyError, OSError) as error:
        fail(f"the {task} failed, and changed nothing: {cause(error)}")
