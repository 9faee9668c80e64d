"""YAML as people type it: bounded in size, with no surprising types, and with line numbers."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import yaml

from context_lifecycle.errors import InvalidFile

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
MAX_VALUES = 100_000  # counted after aliases are expanded

_TAG = "tag:yaml.org,2002:"
_QUOTE_FIX = "correct the YAML there: indent with spaces, and quote text that holds `: ` or `*`."
# What pasting leaves behind, which YAML's own errors do not name.
_PASTED = {
    r"(?m)^(<{7}|>{7})( |$)": "it has Git's conflict markers: resolve the conflict.",
    r"(?m)(^[ -]*|:)\xa0": "replace the no-break spaces with ordinary ones.",
    r"(?m)^```": "remove the Markdown fence, the lines of ```.",
}


class _Resolver(yaml.resolver.Resolver):
    """Bounds the depth, and leaves times, `no`, `010`, `1:30` and `1.10` as they were typed."""

    depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        keeps_its_type = _SURVIVES_TYPING.get(tag.removeprefix(_TAG))
        return tag if keeps_its_type is None or keeps_its_type(value) else _TAG + "str"

    def descend_resolver(self, current_node: Any, current_index: Any) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"it is nested more than {MAX_DEPTH} levels deep"
            raise _problem(problem, current_node.start_mark)

    def ascend_resolver(self) -> None:
        self.depth -= 1


class _FastLoader(_Resolver, yaml.CSafeLoader):
    """Reads through libyaml."""


class _Loader(_Resolver, yaml.SafeLoader):
    """Reads in Python."""


_SURVIVES_TYPING: dict[str, Callable[[str], object]] = {
    "timestamp": lambda text: False,
    "value": lambda text: False,
    "bool": lambda text: text.lower() in ("true", "false"),
    "int": re.compile(r"0|-?[1-9]\d{0,30}").fullmatch,
    "float": lambda text: re.fullmatch(r"-?\d+\.\d+", text) and repr(float(text)) == text,
}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


def _check_expansion(root: yaml.Node) -> None:
    pending, count = [(root, 1)], 0
    while pending:
        node, depth = pending.pop()
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            limit = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise _problem(f"with its aliases expanded it passes {limit}", node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            pending += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            pending += [(child, depth + 1) for pair in node.value for child in pair]


def _refuse_duplicates(node: yaml.Node, source: str, path: str = "") -> None:
    if isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            _refuse_duplicates(child, source, f"{path}[{index}]")
    elif isinstance(node, yaml.MappingNode):
        first_lines: dict[str, int] = {}
        for key, child in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            field = f"{path}.{name}" if path else name
            if name in first_lines and name != "<<":
                raise InvalidFile(
                    f"{source}:{line}: {field} is a duplicate of line {first_lines[name]}.",
                    "keep one of the two.",
                )
            first_lines[name] = line
            _refuse_duplicates(child, source, field)


def _compose(text: bytes | str) -> Any:
    try:
        return _FastLoader(text).get_single_node()
    except (yaml.YAMLError, UnicodeError):  # libyaml explains less, and refuses escaped surrogates
        return _Loader(text).get_single_node()


def top_level_text(path: str) -> Iterator[tuple[str, str]]:
    """Yields a file's top-level keys that have a single value, reading no more than is asked for.

    It ends in silence where the file is broken: whoever loads the document reports that.
    """
    depth, key = 0, None
    with contextlib.suppress(OSError, yaml.YAMLError), open(path, "rb") as file:
        for event in yaml.parse(file, yaml.CSafeLoader):
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth == 1 and isinstance(event, yaml.NodeEvent):
                text = getattr(event, "value", "")
                if key is not None:
                    yield key, "" if text in ("null", "~") else text
                key = text if key is None else None
            depth += isinstance(event, yaml.CollectionStartEvent)


class YamlDocument:
    """A parsed document that can say on which line a field stands."""

    def __init__(self, text: bytes | str, source: str) -> None:
        """`source` is the name that errors give the file."""
        if len(text) > MAX_BYTES:
            raise InvalidFile(f"{source} is larger than {MAX_BYTES:,} bytes.", "shorten it.")
        self.data: Any = None
        try:
            self._root = _compose(text)
            if self._root is not None:
                _check_expansion(self._root)
                _refuse_duplicates(self._root, source)
                self.data = _Loader("").construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = ", ".join(filter(None, [error.context, error.problem]))
            typed = text if isinstance(text, str) else text.decode(errors="replace")
            fix = next((fix for sign, fix in _PASTED.items() if re.search(sign, typed)), _QUOTE_FIX)
            raise InvalidFile(f"{source}:{line}: not valid YAML: {problem}.", fix) from None
        except yaml.reader.ReaderError as error:
            line = str(text[: error.position]).count("\\n" if isinstance(text, bytes) else "\n")
            raise InvalidFile(
                f"{source}:{line + 1}: not readable as text: {error.reason}.", "save it as UTF-8."
            ) from None
        except (ValueError, KeyError, AttributeError) as error:  # a value that defies its `!!tag`
            raise InvalidFile(f"{source}: not valid YAML: {error}.", _QUOTE_FIX) from None

    def line_of(self, field: Sequence[str | int]) -> int:
        """Finds the line of a field, or of its nearest parent that is in the file."""
        node, line = self._root, 0
        for step in field:
            children: dict[str | int, tuple[yaml.Node, yaml.Node]] = {}
            if isinstance(node, yaml.MappingNode):
                children = {str(key.value): (key, value) for key, value in node.value}
            elif isinstance(node, yaml.SequenceNode):
                children = {index: (item, item) for index, item in enumerate(node.value)}
            if step not in children:
                break
            named, node = children[step]
            line = named.start_mark.line
        return line + 1


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
