"""Reading a document, with errors that name the file, the line, the field and the fix."""

from __future__ import annotations

import difflib
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.yaml_text import YamlDocument

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "int": "a whole number, in digits with no separator or unit",
    "float": "a number, in digits with no unit",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "one line of text, in quotes",
    "list": "a list, one `- ` entry to a line",
    "dict": "a mapping of `key: value` lines, indented under it",
    "model": "a mapping of `key: value` lines, indented under it",
}


def describe(error: ErrorDetails) -> tuple[tuple[str | int, ...], str, str]:
    """A validation error as the field's path, the problem and the fix."""
    context: dict[str, Any] = error.get("ctx", {})
    path, kind = error["loc"], error["type"]
    if kind == "mistake":
        return (*path, *context["below"]), context["problem"], context["fix"]
    if kind == "missing":
        return path, "is missing", "add it."
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        near = difflib.get_close_matches(str(error["input"]).lower(), choices, n=1)
        problem = f"must be {context['expected']}"
        return path, problem, f"change it to {near[0]}." if near else "write one of those."
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        return path, "has the wrong kind of value", f"write {expected}."
    return path, "is not valid: " + error["msg"].removeprefix("Value error, "), "correct the value."


def field_name(path: tuple[str | int, ...]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).lstrip(".") or "the document"


def parse_document(text: bytes | str, model: type[Model], source: str) -> Model:
    """Validate YAML text. `source` is the name that errors give the file."""
    document = YamlDocument(text, source)
    if document.data is None and getattr(model, "needs_content", False):
        raise InvalidFile(f"{source} is empty.", "write its terms, or delete it.")
    try:
        return model.model_validate({} if document.data is None else document.data)
    except ValidationError as invalid:
        path, problem, fix = describe(invalid.errors()[0])
        place = f"{source}:{document.line_of(path)}"
        raise InvalidFile(f"{place}: {field_name(path)} {problem}.", fix) from None
