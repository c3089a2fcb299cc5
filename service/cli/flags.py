"""Flags made from the same pydantic models that the API takes, so that the two cannot drift apart."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from pydantic import BaseModel, ByteSize, ValidationError
from pydantic.fields import FieldInfo

from tempocast.models.settings import ModelSettings
from tempocast.service.cli.errors import fail, validation_message
from tempocast.service.cli.options import FlagSet
from tempocast.service.ingest.options import ReadOptions

M = TypeVar("M", bound=BaseModel)
Flags = Mapping[str, str | None]

SETS: dict[FlagSet, type[BaseModel]] = {"settings": ModelSettings, "reading": ReadOptions}


def signature(declared: inspect.Signature, sets: Sequence[FlagSet]) -> inspect.Signature:
    """A command's, with an option for each field in place of its `**flags`."""
    *own, _ = declared.parameters.values()
    flags = [_flag(name, field) for each in sets for name, field in SETS[each].model_fields.items()]
    return inspect.Signature([*(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own), *flags])


def settings(flags: Flags) -> ModelSettings:
    return from_flags(ModelSettings, flags)


def reading(flags: Flags) -> ReadOptions:
    return from_flags(ReadOptions, flags)


def from_flags(model: type[M], flags: Flags) -> M:
    values: dict[str, object] = {}
    for name, field in model.model_fields.items():
        if (text := flags.get(name)) is not None:
            values[name] = _value(name, field, text)
        elif field.is_required():
            fail(f"{spelled(name)} is required. {field.description}")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fail(validation_message(error, lambda field: spelled(field.partition(".")[0])))


def spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def _value(name: str, field: FieldInfo, text: str) -> object:
    if get_origin(field.annotation) is dict:
        try:
            return json.loads(text)
        except ValueError as error:
            fail(f"--{name} takes a JSON object in single quotes, and this is none ({error}). {field.description}")
    if _is_list(field):
        return [] if text == "[]" else [part.strip() for part in text.split(",") if part.strip()]
    return text


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    kinds = set(_kinds(field.annotation))
    choices = [choice for kind in _kinds(field.annotation) if get_origin(kind) is Literal for choice in get_args(kind)]
    numbers = ["NUMBER"] if {int, float} & kinds else []
    text = "JSON" if get_origin(field.annotation) is dict else "SIZE" if ByteSize in kinds else "TEXT"
    metavar = "A,B" if _is_list(field) else "|".join(numbers + choices) or text
    default = "" if field.is_required() or field.default in (None, (), {}) else f"  [default: {field.default}]"
    option = typer.Option(spelled(name), metavar=metavar, help=(field.description or "") + default)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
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
