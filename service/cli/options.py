"""Flags made from the same pydantic models that the API takes, so that the two cannot drift apart."""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn, TypeVar, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from tempocast.service.errors import explain

if TYPE_CHECKING:
    from tempocast.service.settings import Settings

M = TypeVar("M", bound=BaseModel)
Command = Callable[..., None]


def fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


def flags_of(*models: type[BaseModel]) -> Callable[[Command], Command]:
    """Replaces a command's `**flags` by an option for each field."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        flags = [_flag(name, field) for model in models for name, field in model.model_fields.items()]
        keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
        setattr(command, "__signature__", inspect.Signature([keywords[0], *flags, *keywords[1:]]))  # noqa: B010
        return command

    return decorate


def from_flags(model: type[M], flags: Mapping[str, str | None]) -> M:
    values: dict[str, object] = {}
    for name, field in model.model_fields.items():
        if (text := flags.get(name)) is not None:
            values[name] = _value(name, field, text)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fail(_sentences(error, lambda field: "--" + field.partition(".")[0].replace("_", "-")))


def _value(name: str, field: FieldInfo, text: str) -> object:
    if get_origin(field.annotation) is dict:
        try:
            return json.loads(text)
        except ValueError as error:
            fail(f"--{name} takes a JSON object: {error}")
    return [part.strip() for part in text.split(",") if part.strip()] if _is_list(field) else text


def load_settings(data: Path | None = None) -> "Settings":
    from tempocast.service.settings import Settings

    if data:
        os.environ["TEMPOCAST_DATA"] = str(data)  # for the workers too
    try:
        return Settings()
    except ValidationError as error:
        fail(_sentences(error, lambda field: "TEMPOCAST_" + field.replace(".", "__").upper()))


def _sentences(error: ValidationError, spelled: Callable[[str], str]) -> str:
    named = ((each["field"], each["detail"]) for each in explain(error.errors()))
    return "; ".join(detail if field == "body" else f"{spelled(field)}: {detail}" for field, detail in named)


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    choices = [choice for kind in _kinds(field.annotation) if get_origin(kind) is Literal for choice in get_args(kind)]
    numbers = ["NUMBER"] if {int, float} & set(_kinds(field.annotation)) else []
    text = "JSON" if get_origin(field.annotation) is dict else "TEXT"
    metavar = "A,B" if _is_list(field) else "|".join(numbers + choices) or text
    default = "" if field.is_required() or field.default in (None, (), {}) else f"  [default: {field.default}]"
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=(field.description or "") + default)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.is_required() else None,
        annotation=Annotated[str | None, option],
    )


def _is_list(field: FieldInfo) -> bool:
    return any(get_origin(kind) is tuple for kind in _kinds(field.annotation))


def _kinds(annotation: Any) -> Iterator[Any]:
    """The types that a union is made of."""
    if get_origin(annotation) in (None, Literal, tuple, dict):
        yield annotation
    else:
        for member in get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]:
            yield from _kinds(member)
