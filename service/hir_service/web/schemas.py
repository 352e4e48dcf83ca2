"""The types that the routes' schemas are made of."""

from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic_core import core_schema

from hir.limits import MAX_ENTITIES
from hir_service.limits import MAX_ROWS

Item = TypeVar("Item")


def one_of(wanted: str) -> GetPydanticSchema:
    """For a union: try its members in order, and fail with one message in place of one for each."""
    changes = {
        "mode": "left_to_right",
        "custom_error_type": "kind",
        "custom_error_message": f"must be {wanted}",
    }

    def schema(source: Any, handler: Any) -> Any:
        return handler(source) | changes

    return GetPydanticSchema(schema)


def shallow(check: core_schema.CoreSchema) -> GetPydanticSchema:
    """For a type that the scorer checks as it looks ids up: document it all, and validate only `check`."""
    return GetPydanticSchema(
        lambda source, handler: core_schema.json_or_python_schema(handler(source), check)
    )


Id = Annotated[str | int, one_of("a string or an integer")]
Value = Annotated[str | int | float, one_of("a string or a finite number")]
Rows = Annotated[list[Item], Field(max_length=MAX_ROWS, fail_fast=True)]
Entities = Annotated[dict[str, Value | None], Field(max_length=MAX_ENTITIES)]
Candidate = Annotated[
    str | int | Entities | float, one_of("an id, or an object whose values are strings or finite numbers")
]
Candidates = Annotated[Rows[Candidate], shallow(core_schema.list_schema(max_length=MAX_ROWS))]
Instances = Rows[Annotated[Entities, shallow(core_schema.is_instance_schema(dict))]]
Filter = Annotated[dict[str, Rows[Value | bool]], Field(max_length=MAX_ENTITIES)]
Bids = Rows[Annotated[float, Field(ge=0)]]
Count = Annotated[int, Field(ge=1, le=MAX_ROWS)]


class Body(BaseModel):
    """A request. Nothing is coerced, and an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    bulk: ClassVar[str | None] = None
    """The field of `Candidates` or `Instances`. `body.parse` may give it a sequence from `hir.packed`."""


class Reply(BaseModel):
    model: str = Field(description="The version that answered.", examples=["v3-9f2c41d7"])


class ScoredReply(Reply):
    unknown: dict[str, list[str]] = Field(
        description="The ids that got the fallback, by entity. One that was left out has an empty list.",
        examples=[{"doc": ["x"]}],
    )


class Problem(BaseModel):
    detail: str = Field(description="The cause.", examples=["k: input should be a valid integer"])


def example(body: dict[str, Any]) -> ConfigDict:
    """A request's `model_config`, with an example for the docs."""
    return ConfigDict(json_schema_extra={"examples": [body]})
