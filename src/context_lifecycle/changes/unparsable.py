"""Whether an edit has left a JSON, YAML, TOML or Python file unparsable."""

from __future__ import annotations

import os
import sys

from context_lifecycle.guard.verdict import WARNING_PREFIX
from context_lifecycle.io.files import read_bytes
from context_lifecycle.session.journal import journal_text
from context_lifecycle.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MAX_BYTES = 1_000_000
_ONLY_AST = 0x400  # `ast.PyCF_ONLY_AST`, without importing `ast`
# Mustache, Go, Jinja and ERB. `${{` is GitHub's, whose files are plain YAML.
_TEMPLATE = r"(?<![$:\[])\{\{[-~]? *[\w.$#/(]|\{%|<%|\{\{-? \""
_PLACEHOLDER = rb"(?<!\$)\{\{[-~]? *[\w.$(][^{}\n]*\}\}|<%=[^\n]{0,200}?%>"
_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENT = r"//[^\n]*|/\*(?s:.*?)\*/"
_LENIENT_JSON = (
    r"(tsconfig|jsconfig|devcontainer|eslintrc|typedoc|deno|turbo)[^/]*$|/\.(vscode|zed)/"
)
# What a project's Python may know that this one does not, in the line and then the error's words.
_NEWER_PYTHON = (
    ((3, 12), r"^\s*(type \w+(\[| *=)|(async def|def|class) \w+\[)"),
    ((3, 12), r"""\nf-string|\b[rR]?[fF][rR]?["'].*\{[^}]*\nunterminated"""),
    ((3, 13), r"^\s*(type|async def|def|class) \w+\[.*="),
    ((3, 14), r"""(?<![^\s(\[{=,+])[rR]?[tT][rR]?["']|^\s*except\*? [\w.]+, """),
    ((3, 15), r"^\s*lazy (import|from) "),
)


def _json_error(path: str, data: bytes) -> str:
    import json
    import re

    text = data.decode("utf-8-sig")
    try:
        json.loads(text)
        return ""
    except json.JSONDecodeError as error:
        strict = error
    plain = re.sub(f"{_STRING}|{_COMMENT}", lambda m: m[1] or "\n" * m[0].count("\n"), text)
    if plain != text or re.search(_LENIENT_JSON, path):
        plain = re.sub(rf"{_STRING}|,(?=\s*[\]}}])", lambda m: m[1] or "", plain)
    is_lines = strict.msg == "Extra data" and strict.colno == 1 and strict.lineno == 2
    try:
        for part in filter(str.strip, plain.split("\n") if is_lines else [plain]):
            json.loads(part)
    except json.JSONDecodeError as error:
        shown = strict if is_lines else error
        return f"line {shown.lineno}: {shown.msg}"
    return ""


def _yaml_error(path: str, data: bytes) -> str:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # libyaml also allows YAML's tabs
    try:
        for _ in yaml.parse(data, loader):  # events only, so that any tag or alias will do
            pass
    except yaml.MarkedYAMLError as error:
        return f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
    except yaml.YAMLError as error:
        return str(error)
    return ""


def _toml_error(path: str, data: bytes) -> str:
    import tomllib

    try:
        tomllib.loads(data.decode("utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        return "" if _is_newer_toml(data) else str(error)
    return ""


def _is_newer_toml(data: bytes) -> bool:
    """`tomllib` may know only TOML 1.0."""
    import tomlkit

    try:
        tomlkit.parse(data.decode("utf-8-sig"))
    except tomlkit.exceptions.TOMLKitError:
        return False
    return True


def _python_error(path: str, data: bytes) -> str:
    try:
        compile(data, path, "exec", _ONLY_AST, dont_inherit=True)
    except SyntaxError as error:
        import re

        newer = (form for version, form in _NEWER_PYTHON if version > sys.version_info)
        lines = data.splitlines()
        line = b"".join(lines[(error.lineno or 1) - 1 : error.lineno]).decode(errors="replace")
        is_newer = any(re.search(form, f"{line}\n{error.msg}") for form in newer)
        if "never closed" in error.msg or not is_newer:
            return f"line {error.lineno}: {error.msg}"
    return ""


_PARSERS = {
    ".json": ("JSON", _json_error),
    ".yaml": ("YAML", _yaml_error),
    ".yml": ("YAML", _yaml_error),
    ".toml": ("TOML", _toml_error),
    ".py": ("Python", _python_error),
}


def syntax_error(path: str) -> str:
    """Returns nothing when the file parses, or is not one that can be judged."""
    language, parse = _PARSERS.get(os.path.splitext(path)[1].lower(), ("", None))
    try:
        data = read_bytes(path, MAX_BYTES + 1) if parse and os.path.isfile(path) else None
        if not parse or not data or len(data) > MAX_BYTES or not (error := parse(path, data)):
            return ""
        import re

        filled = re.sub(_PLACEHOLDER, b"x", data)  # one inside a string may hold quotes of its own
        if _is_template(data.decode(errors="replace"), language) or not parse(path, filled):
            return ""
    except (OSError, ValueError, RecursionError, MemoryError):
        return ""
    return f"does not parse as {language}: {error}"


def _is_template(text: str, language: str) -> bool:
    """Marks inside a string are a value's, not the file's."""
    import re

    unquoted = re.sub(rf"""(?s:\"\"\".*?\"\"\")|{_STRING}|'[^'\n]*'""", "", text)
    return bool(re.search(_TEMPLATE, unquoted)) or (language == "JSON" and "${" in unquoted)


def syntax_errors(paths: Sequence[str], checkout: str) -> list[str]:
    errors = {path.removeprefix(f"{checkout}/"): syntax_error(path) for path in paths}
    return [
        f"{WARNING_PREFIX}{one_line(journal_text(f'{name} {error}'), 500)}. "
        "Mend it before you go on, unless it is meant to be so. [unparsable-file]"
        for name, error in errors.items()
        if error
    ]
