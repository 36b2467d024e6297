"""Checks a model's input to a tool. The messages go to the model, and so are part of recorded requests."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from ..errors import ForklabError
from ..providers.neutral import INVALID_JSON, Json, referenced
from ..records.files import compact

NOT_JSON = "The arguments are not a valid JSON object."
MAX_DEPTH = 32

Validator = Callable[[Json], Any]
"""Gives the checked form of an input, or raises a ValueError that says what is wrong."""


def model_validator(form: type[BaseModel]) -> Validator:
    """Gives an instance of `form`. Its messages leave out pydantic's links, which change with each release."""

    def validate(given: Json) -> BaseModel:
        try:
            return form.model_validate_json(compact(given).encode(errors="replace"))
        except ValidationError as error:
            raise _invalid((fault["loc"], fault["msg"]) for fault in error.errors()) from None

    return validate


def schema_validator(name: str, schema: Json) -> Validator:
    """Gives the input itself if it follows `schema`, the JSON schema of the tool `name`."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    draft = validators.validator_for(schema, default=Draft202012Validator)

    def validate(given: Json) -> Json:
        try:
            # With a registry of its own, a `$ref` to a URL is not fetched.
            faults = list(draft(schema, registry=Registry()).iter_errors(given))
        except Unresolvable as error:
            raise ForklabError(
                f"The schema of the tool {name} has a $ref that it does not define: {error.ref}"
            ) from None
        if faults:
            raise _invalid((fault.absolute_path, fault.message) for fault in faults)
        return given

    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ForklabError(
            f"The schema of the tool {name} is not valid at {error.json_path}: {error.message}"
        ) from None
    return validate


def checked(given: Json, validate: Validator, schema: Json, *, parse_strings: bool) -> Any:
    """`validate(given)`. With `parse_strings`, a list or object that came as a JSON string is parsed if need be."""
    if given.keys() == {INVALID_JSON}:
        raise ValueError(NOT_JSON)
    try:
        return validate(given)
    except ValueError:
        if not parse_strings or (parsed := _parsed(given, [schema], schema)) == given:
            raise
    return validate(parsed)


def _invalid(faults: Iterable[tuple[Iterable[object], str]]) -> ValueError:
    places = ((".".join(map(str, place)), why) for place, why in faults)
    return ValueError("\n".join(f"{place}: {why}" if place else why for place, why in places))


def _parsed(value: Any, schemas: list[Any], root: Json, depth: int = 0) -> Any:
    """`value` with JSON strings parsed wherever `schemas`, its alternatives, want a list or an object and no text."""
    options = [option for schema in schemas for option in _alternatives(schema, root)]
    kinds = {kind for option in options for kind in _listed(option.get("type", "string"))}
    if isinstance(value, str) and "string" not in kinds:
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            return value
        if isinstance(parsed, list | dict) and ("array" if isinstance(parsed, list) else "object") in kinds:
            value = parsed
    if depth > MAX_DEPTH or not isinstance(value, dict | list):
        return value
    if isinstance(value, dict):
        return {key: _parsed(item, _of_key(key, options), root, depth + 1) for key, item in value.items()}
    return [_parsed(item, _of_index(index, options), root, depth + 1) for index, item in enumerate(value)]


def _of_key(key: str, options: list[Json]) -> list[Any]:
    return [option.get("properties", {}).get(key, option.get("additionalProperties")) for option in options]


def _of_index(index: int, options: list[Json]) -> list[Any]:
    return [[*option.get("prefixItems", ())[index:], option.get("items")][0] for option in options]


def _alternatives(schema: Any, root: Json, depth: int = 0) -> Iterator[Json]:
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return
    parts = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())]
    if "$ref" in schema:
        parts.append(referenced(schema["$ref"], root))
    if "type" in schema or not parts:
        yield schema
    for part in parts:
        yield from _alternatives(part, root, depth + 1)


def _listed(kind: str | list[str]) -> list[str]:
    return [kind] if isinstance(kind, str) else kind
