"""The commands that talk to a server. Tables go to standard output as the server wrote them."""

import typer

from tempocast.service.cli.remote import accuracy, datasets, manage, scenarios, training

app = typer.Typer()
for commands in (datasets, training, accuracy, scenarios, manage):  # in the order of --help
    app.add_typer(commands.app)
