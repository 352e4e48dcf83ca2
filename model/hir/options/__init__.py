"""Training options, declared once for Python, the command line and TOML files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator

from hir.errors import InputError
from hir.options.bayes import Bayes
from hir.options.files import Columns, FileFormat, Group, Task
from hir.options.learning import Learning
from hir.options.lists import Lists
from hir.options.live import Live

__all__ = ["FileFormat", "Options", "Task", "describe"]


class Output(Group):
    """Output"""

    out: Path | None = Field(None, exclude=True, description="The folder of versions to add this one to.")
    no_promote: bool = Field(False, exclude=True, description="Store the version without making it current.")


class Options(Live, Lists, Bayes, Learning, FileFormat, Output, Columns):
    """Everything that `hir train` can be told."""

    model_config = ConfigDict(validate_by_name=True)

    @classmethod
    def gather(cls, given: Mapping[str, Any], config: str | Path | None = None) -> Self:
        """The options in a TOML file, overridden by those `given`."""
        names = {field.alias: name for name, field in cls.model_fields.items()}
        merged = [*(_read_config(Path(config)) if config else {}).items(), *given.items()]
        try:
            return cls.model_validate({names.get(name, name): value for name, value in merged})
        except ValidationError as error:
            raise InputError(describe(error)) from None

    @field_validator(
        "entities", "order", "bias_only", "numeric", "text", "columns", "list_features", mode="before"
    )
    @classmethod
    def _names(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    @field_validator("missing", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return [f"{entity}={each}" for entity, each in value.items()]
        return [value] if isinstance(value, str) else value

    @field_validator("side", mode="before")
    @classmethod
    def _side_files(cls, value: Any) -> Any:
        """Takes ENTITY=FILE, and a mapping from entity to a file or to a file's options."""
        if isinstance(value, Mapping):
            files = {
                entity: each if isinstance(each, Mapping) else {"path": each}
                for entity, each in value.items()
            }
            return [{"entity": entity, **file} for entity, file in files.items()]
        return [
            dict(zip(("entity", "path"), each.split("=", 1), strict=False)) if isinstance(each, str) else each
            for each in ([value] if isinstance(value, str) else value)
        ]


def describe(error: ValidationError) -> str:
    """The first problem, in one line that names the option."""
    problem = error.errors()[0]
    option = ".".join(map(str, problem["loc"])).replace("_", "-")
    wording = {"extra_forbidden": "there is no such option", "missing": "this option is required"}
    message = wording.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"--{option}: {message}" if option else message


def _read_config(path: Path) -> dict[str, Any]:
    """Names may be spelt with dashes, as flags are. Paths are relative to the file."""

    def tidy(value: Any, name: str = "") -> Any:
        if isinstance(value, list):
            return [tidy(each, name) for each in value]
        if isinstance(value, dict):
            named_by_user = name in ("side", "relations", "types", "missing")
            if name == "side" and "entity" not in value:
                value = {
                    key: {"path": each} if isinstance(each, str) else each for key, each in value.items()
                }
            elif name == "side" or not named_by_user:
                value = {key.replace("-", "_"): each for key, each in value.items()}
            return {
                key: tidy(each, "" if name in ("types", "missing") else key) for key, each in value.items()
            }
        if name == "side" and isinstance(value, str):
            entity, _, file = value.partition("=")
            return {"entity": entity, "path": path.parent / file}
        return path.parent / value if name in ("path", "out", "from") and isinstance(value, str) else value

    try:
        options: dict[str, Any] = tidy(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    return options
