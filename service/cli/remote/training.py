"""The command that trains a model on a server."""

from typing import TYPE_CHECKING, Annotated

import typer

from tempocast.service.cli.errors import fail
from tempocast.service.cli.lazy_flags import with_flags
from tempocast.service.cli.options import Model, Url
from tempocast.service.cli.remote.connection import connected

if TYPE_CHECKING:
    pass

app = typer.Typer()


@with_flags(app, "settings")
def train(
    model: Model,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="The default has the model's name.")] = None,
    wait: Annotated[bool, typer.Option(help="Without waiting, the job's id is written.")] = True,
    url: Url = None,
    **flags: str | None,
) -> None:
    """Train a model on a server.

    With settings it is defined anew, so give all of them. With none, it is trained again as it is defined.
    """
    from tempocast.service.cli import output
    from tempocast.service.cli.flags import settings

    chosen = settings(flags).model_dump(exclude_unset=True) if dataset or any(flags.values()) else None
    with connected(url) as client:
        if chosen:
            job = client.train(model, dataset=dataset, wait=False, **chosen)
        elif model in set(client.models().get("name", ())):
            job = client.retrain(model, wait=False)
        else:
            fail(f"There is no model {model!r} to train again. Give --horizon to define it.")
        if not wait:
            return print(job["id"])
        try:
            made = client.version(model, client.wait(job)["version"])
        except KeyboardInterrupt:
            fail(f"Stopped waiting. The training goes on; `tempocast cancel {job['id']}` ends it.")
    output.model(made["scores"], made["notes"], made["memory"])
    return output.say(f"Version {made['version']} of {model} {'serves' if made['serving'] else 'is stored'}.")
