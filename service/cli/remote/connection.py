"""Connecting to a server, and writing its tables to standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tempocast.service.cli.errors import fail

if TYPE_CHECKING:
    from tempocast.client import Client


@contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    from tempocast.client import Client, TempocastError

    try:
        with Client(url) as client:
            yield client
    except BrokenPipeError:  # as after `| head`, which typer ends quietly
        raise
    except OSError as error:
        fail(str(error))
    except TempocastError as error:
        hints = [f"The flag is --{option.replace('_', '-')}."] if (option := error.facts.get("option")) else []
        hints += [f"Its choices: {', '.join(map(str, choices))}."] if (choices := error.facts.get("choices")) else []
        hints += ["The key is read from TEMPOCAST_KEY."] if error.status == 401 else []
        fail(" ".join([str(error), *hints]))


def write_forecast(url: str | None, model: str, kind: str, body: dict[str, Any] | None = None, **options: Any) -> None:
    from tempocast.client.connection import route
    from tempocast.service.cli import output

    with connected(url) as client:
        table, lacking = client.connection.forecast(route("models", model, kind), options, body)
    output.incomplete(**lacking)
    sys.stdout.buffer.write(table.content)


def write_table(url: str | None, *parts: object, **options: Any) -> None:
    from tempocast.client.connection import route

    with connected(url) as client:
        sys.stdout.buffer.writelines(client.connection.csv_pages(route(*parts), options))
