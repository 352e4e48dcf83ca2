"""Gives a command one flag for each field of a pydantic model, so that an option is declared once."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

Command = Callable[..., None]

_METAVARS: dict[Any, str] = {int: "N", float: "X", Path: "PATH"}


def with_flags(model: type[BaseModel]) -> Callable[[Command], Command]:
    """The command's first parameter receives a dict of the flags that were given, not yet validated.

    A flag's help is its field's description, under the docstring of the class that declares it.
    """
    fields = {
        name: field for name, field in model.model_fields.items() if get_origin(field.annotation) is not dict
    }

    def decorate(command: Command) -> Command:
        def run(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in fields}
            given = {name: _items(each) if isinstance(each, list) else each for name, each in flags.items()}
            command({name: value for name, value in given.items() if value is not None}, **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        flags = [_parameter(model, name, field) for name, field in fields.items()]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
        return run

    return decorate


def _parameter(model: type[BaseModel], name: str, field: FieldInfo) -> inspect.Parameter:
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    is_list, is_switch = list in map(get_origin, kinds), field.annotation is bool
    metavar = "|".join(choices) or next((_METAVARS[kind] for kind in kinds if kind in _METAVARS), "TEXT")
    group = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    has_default = not (field.is_required() or is_list or is_switch or field.default is None)
    flag = (field.alias or name).replace("_", "-")
    option = typer.Option(
        f"--{flag}/--no-{flag}" if field.default is True else f"--{flag}",
        help=field.description,
        metavar=None if is_switch else "A,B" if is_list else metavar,
        show_default=has_default and str(field.default),
        rich_help_panel=inspect.cleandoc(group.__doc__ or "").partition("\n")[0].rstrip("."),
    )
    kind = bool | None if is_switch else list[str] | None if is_list else str | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def _items(flags: list[str]) -> list[str]:
    """A list may be given as a repeated flag or with commas. In NAME=VALUE, a comma belongs to the value."""
    return [item.strip() for flag in flags for item in ([flag] if "=" in flag else flag.split(","))]
