"""Typed functions, JSON schemas and pydantic models as tools."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from json import loads
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from ..errors import ForklabError, ToolError
from ..providers.neutral import Json, submit_name, tool_name_fault
from ..records.files import dumps
from .arguments import Validator, checked, model_validator, schema_validator
from .async_tools import awaited

GivenTool = Callable[..., Any] | tuple[Mapping[str, Any], Callable[..., Any]]
"""A typed function, or a JSON schema or tool definition with the function that it describes."""

# These say that the tool is broken, not that the model misused it, so they are raised and not shown to the model.
BUGS = (AssertionError, AttributeError, ForklabError, ImportError, NameError, SyntaxError, TypeError)
WHOLE_RESULT = "$forklab_result"
"""A function that returns a dict with this key gives its result's `content` and `is_error` itself."""
DESCRIBED: dict[str, None] = {}
"""Each function and form that has been given a schema in this process, as `module:name`."""
_SCHEMA_KEYS = ("input_schema", "parameters", "inputSchema")


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that the model may call. `validate` turns the model's input into its keyword arguments."""

    function: Callable[..., Any]
    validate: Validator
    definition: Json

    @classmethod
    def of(cls, given: GivenTool) -> Tool:
        """The tool for one entry of `tools=`."""
        match given:
            case (Mapping() as described, function) if callable(function):
                return cls._of_schema(described, function)
            case _ if callable(given):
                return cls._of_function(given)
        raise ForklabError(f"A tool is a typed function or a pair (schema, function), and {given!r:.200} is not one.")

    @classmethod
    def _of_schema(cls, described: Mapping[str, Any], function: Callable[..., Any]) -> Tool:
        named: Any = function.func if isinstance(function, partial) else function
        described = described.get("function", described)
        if "name" in described or any(key in described for key in _SCHEMA_KEYS):
            schema = next(filter(None, map(described.get, _SCHEMA_KEYS)), {"type": "object", "properties": {}})
            description = described.get("description")
        else:
            schema = {key: value for key, value in described.items() if key != "description"}
            description = described.get("description") or inspect.getdoc(named)
        name = described.get("name") or getattr(named, "__name__", "")
        if fault := tool_name_fault(name):
            raise ForklabError(
                f"For a tool with a schema, {fault}. Give it a 'name', with the schema as 'input_schema'."
            )
        if not (isinstance(schema, dict) and schema.get("type") == "object"):
            raise ForklabError(f"The schema of the tool {name} must have the type 'object'.")
        # An argument that the model makes up would be a TypeError in a function that has no ** parameter.
        takes_any = any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())
        accepted = {"additionalProperties": False} | schema if "properties" in schema and not takes_any else schema
        return cls(function, _schema_validator(name, dumps(accepted)), _definition(name, description, schema))

    @classmethod
    def _of_function(cls, function: Callable[..., Any]) -> Tool:
        named: Any = function.func if isinstance(function, partial) else function
        if not inspect.isroutine(inspect.unwrap(named)):
            raise ForklabError(f"A tool is a typed function, and {function!r} is not one.")
        name = named.__name__
        DESCRIBED[f"{named.__module__}:{getattr(named, '__qualname__', name)}"] = None
        if tool_name_fault(name):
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
            return cls(function, *_describe.__wrapped__(*signature))
        return cls(function, *_describe(*signature))

    def execute(self, given: Json, *, parse_strings: bool = True) -> Json:
        """The result's `content` and `is_error`, and `raised` if the function raised anything but a ToolError.

        A programming error or a failed assert in the function is raised, not shown to the model.
        """
        try:
            arguments = checked(given, self.validate, self.definition["input_schema"], parse_strings=parse_strings)
        except ValueError as error:
            return {"content": str(error), "is_error": True}
        try:
            value = self.function(**arguments)
            if inspect.iscoroutine(value):
                value = awaited(value, self.definition["name"])
        except ToolError as error:
            return {"content": str(error) or "The tool failed.", "is_error": True}
        except BUGS:
            raise
        except Exception as error:
            return {"content": f"{type(error).__name__}: {error}", "is_error": True, "raised": True}
        if isinstance(value, dict) and WHOLE_RESULT in value:
            return dict(value[WHOLE_RESULT])
        return {"content": value if isinstance(value, str) else self._as_json(value), "is_error": False}

    def _as_json(self, value: object) -> str:
        try:
            return to_json(value, fallback=lambda other: other.tolist()).decode()
        except Exception as error:
            name = self.definition["name"]
            raise ForklabError(f"The tool {name} returned a {type(value).__name__} that is not JSON: {error}") from None


@lru_cache(maxsize=1024)
def _schema_validator(name: str, schema: str) -> Validator:
    return schema_validator(name, loads(schema))


@lru_cache(maxsize=256)
def submit_definition(form: type[BaseModel]) -> Json:
    DESCRIBED[f"{form.__module__}:{form.__qualname__}"] = None
    return _definition(
        submit_name(form), inspect.cleandoc(form.__doc__ or "Submit your answer."), _schema_of(submit_name(form), form)
    )


@lru_cache(maxsize=256)
def _describe(
    name: str, description: str | None, fields: tuple[tuple[str, Any, Any], ...], _spelling: str
) -> tuple[Validator, Json]:
    # Under aliases, an argument may be called `schema`, `json` or `copy`.
    aliased: Json = {
        f"argument{index}": (Annotated[kind, Field(alias=key)], default)
        for index, (key, kind, default) in enumerate(fields)
    }
    try:
        arguments = create_model(name, __config__=ConfigDict(extra="forbid"), **aliased)
    except PydanticUserError as error:
        raise ForklabError(f"The tool {name} has a type that JSON cannot hold: {error.message}") from None
    to_instance = model_validator(arguments)

    def validate(given: Json) -> Json:
        valid = to_instance(given)
        return {key: getattr(valid, field) for field, (key, _, _) in zip(aliased, fields, strict=True)}

    return validate, _definition(name, description, _schema_of(name, arguments))


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _schema_of(name: str, form: type[BaseModel]) -> Json:
    try:
        schema = form.model_json_schema(schema_generator=_Untitled)
    except PydanticUserError as error:
        raise ForklabError(f"The tool {name} has a type that JSON cannot hold: {error.message}") from None
    if "$ref" in schema:
        schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
    if schema.get("type") != "object":
        raise ForklabError(f"{form.__name__} must be a pydantic model with named fields.")
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _definition(name: str, description: str | None, schema: Json) -> Json:
    return {"name": name, **({"description": description} if description else {}), "input_schema": schema}
