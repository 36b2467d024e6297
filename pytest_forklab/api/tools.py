"""Typed functions and pydantic models as the API's tools."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from ..errors import ForklabError, ToolError
from ..providers.neutral import submit_name
from ..records.call import Json
from ..records.files import compact

# These say that the tool is broken, not that the model misused it. Shown to the model, they would spoil the run unseen.
BUGS = (AssertionError, AttributeError, ForklabError, ImportError, NameError, SyntaxError, TypeError)


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that the model may call. A tool that is not `recorded` runs again on replay."""

    function: Callable[..., Any]
    arguments: type[BaseModel]
    definition: Json
    recorded: bool = True

    @classmethod
    def of(cls, function: Callable[..., Any], *, recorded: bool = True) -> Tool:
        named: Any = function.func if isinstance(function, partial) else function
        if not inspect.isroutine(inspect.unwrap(named)):
            raise ForklabError(f"A tool is a typed function, and {function!r} is not one.")
        name = named.__name__
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ForklabError(f"The tool {name!r} needs a name of up to 64 ASCII letters, digits or '_': use def.")
        try:
            hints = get_type_hints(named, include_extras=True)
        except NameError as error:
            raise ForklabError(f"The types of the tool {name} cannot be read: {error}.") from None
        fields = []
        for key, parameter in inspect.signature(function).parameters.items():
            if key in getattr(function, "keywords", ()):
                continue
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ForklabError(f"The tool {name} takes {parameter}, but a model can only give named arguments.")
            if key not in hints:
                raise ForklabError(f"The tool {name} has no type for {key!r}. Annotate it, as in `{key}: str`.")
            fields.append((key, hints[key], ... if parameter.default is parameter.empty else parameter.default))
        # The repr tells Literal["a", "b"] from Literal["b", "a"], which are equal, but not to a model.
        signature = (name, inspect.getdoc(named), tuple(fields), repr(fields))
        try:
            hash(signature)
        except TypeError:
            return cls(function, *_describe.__wrapped__(*signature), recorded)
        return cls(function, *_describe(*signature), recorded)

    def execute(self, arguments: Json) -> Json:
        """The result's `content` and `is_error`, and `raised` if the function raised anything but a ToolError.

        A programming error or a failed assert in the function is raised, not shown to the model.
        """
        try:
            valid = validate(self.arguments, arguments)
        except ValueError as error:
            return {"content": str(error), "is_error": True}
        try:
            value = self.function(**{str(f.alias): getattr(valid, k) for k, f in self.arguments.model_fields.items()})
            if inspect.iscoroutine(value):
                with ThreadPoolExecutor(1) as apart:  # The trial's own thread may be running a loop already.
                    value = apart.submit(copy_context().run, asyncio.run, value).result()
        except ToolError as error:
            return {"content": str(error) or "The tool failed.", "is_error": True}
        except BUGS:
            raise
        except Exception as error:
            return {"content": f"{type(error).__name__}: {error}", "is_error": True, "raised": True}
        return {"content": value if isinstance(value, str) else self._as_json(value), "is_error": False}

    def _as_json(self, value: object) -> str:
        try:
            return to_json(value, fallback=lambda other: other.tolist()).decode()
        except Exception as error:
            name = self.definition["name"]
            raise ForklabError(f"The tool {name} returned a {type(value).__name__} that is not JSON: {error}") from None


def validate(form: type[BaseModel], given: Json) -> Any:
    """`given` as an instance of `form`, or a ValueError whose words do not change with pydantic's links."""
    try:
        return form.model_validate_json(compact(given).encode(errors="replace"))
    except ValidationError as error:
        faults = [(".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()]
        raise ValueError("\n".join(f"{place}: {why}" if place else why for place, why in faults)) from None


@lru_cache(maxsize=256)
def submit_definition(form: type[BaseModel]) -> Json:
    return _definition(submit_name(form), inspect.cleandoc(form.__doc__ or "Submit your answer."), form)


@lru_cache(maxsize=256)
def _describe(
    name: str, description: str | None, fields: tuple[tuple[str, Any, Any], ...], _spelling: str
) -> tuple[type[BaseModel], Json]:
    # Under aliases, an argument may be called `schema`, `json` or `copy`.
    aliased: Json = {
        f"argument{index}": (Annotated[kind, Field(alias=key)], default)
        for index, (key, kind, default) in enumerate(fields)
    }
    try:
        arguments = create_model(name, __config__=ConfigDict(extra="forbid"), **aliased)
    except PydanticUserError as error:
        raise ForklabError(f"The tool {name} has a type that JSON cannot hold: {error.message}") from None
    return arguments, _definition(name, description, arguments)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _definition(name: str, description: str | None, form: type[BaseModel]) -> Json:
    try:
        schema = form.model_json_schema(schema_generator=_Untitled)
    except PydanticUserError as error:
        raise ForklabError(f"The tool {name} has a type that JSON cannot hold: {error.message}") from None
    if "$ref" in schema:
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    if schema.get("type") != "object":
        raise ForklabError(f"{form.__name__} must be a pydantic model with named fields.")
    schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
    return {"name": name, **({"description": description} if description else {}), "input_schema": schema}
