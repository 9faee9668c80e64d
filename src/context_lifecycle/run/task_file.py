"""Reads a Markdown list of tasks, and refuses one that could not be carried out."""

from __future__ import annotations

import difflib
import re
import textwrap
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import networkx
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from context_lifecycle.errors import InvalidFile
from context_lifecycle.run.night import slug

_LIST_KEYS = ("after", "allow", "forbid")
_KEYS = ("name", "gate", "validate", "total_usd", *_LIST_KEYS)
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)]|##)(?:\s+|$)")
_BOX = re.compile(r"\[([ xX]?)\](?:\s+|$)")
_KEY_LINE = re.compile(r"\s*(?:[-*+]\s+)?[*`]*([A-Za-z][\w-]*(?: (?i:usd))?)[*`]*\s*:(?:\*\*)?(.*)")
_NAME = re.compile(r"[A-Za-z0-9][\w-]*(?:\.[\w-]+)*", re.ASCII)


@dataclass
class Task:
    line: int
    is_ticked: bool
    text: str  # its own words, without its keys
    shared: str  # what the file says to all tasks
    keys: dict[str, list[tuple[int, str]]]  # each value with its line
    name: str = ""
    after: list[str] = field(default_factory=list)
    open_after: list[str] = field(default_factory=list)  # those of them that are not ticked

    @property
    def whole_text(self) -> str:
        return f"{self.text}\n\n{self.shared}".strip()

    def values(self, key: str) -> list[str]:
        return [value for _, value in self.keys.get(key, ())]


def read_tasks(path: str) -> list[Task]:
    """Gives every task, ticked ones too, each after those that it needs and else in file order."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidFile(f"{path}: {error.strerror}.", "name a Markdown file of tasks.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidFile(f"{path} is not UTF-8 text.", "save it as UTF-8.")
    return _TaskFile(path, text.replace("\u00a0", " ")).in_order()


class _TaskFile:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._lines = path, text.split("\n")
        self._root = SyntaxTreeNode(MarkdownIt().parse(text))
        self._code = self._lines_of("fence", "code_block")
        self._comments = {n for node in self._root.walk() if _is_comment(node) for n in _span(node)}
        self._headings = [node for node in self._root.children if node.type == "heading"]

    def _lines_of(self, *kinds: str) -> set[int]:
        return {n for node in self._root.walk() if node.type in kinds for n in _span(node)}

    def _mistake(self, line: int, problem: str, fix: str) -> InvalidFile:
        return InvalidFile(f"{self._path}:{line}: {problem}", fix)

    def in_order(self) -> list[Task]:
        tasks = list(self._tasks())
        if all(task.is_ticked for task in tasks):
            line = tasks[-1].line if tasks else 1
            raise self._mistake(line, "There is no open task.", "add one, as in `- [ ] Fix it`.")
        by_name: dict[str, Task] = {}
        for task in tasks:
            line, task.name = self._name(task)
            first = by_name.setdefault(task.name.lower(), task)
            if first is not task and not (task.is_ticked and "name" not in task.keys):
                if not (first.is_ticked and "name" not in first.keys):
                    problem = f"The name {task.name} is taken by the task on line {first.line}."
                    raise self._mistake(line, problem, "give it a `name:` of its own.")
                by_name[task.name.lower()] = task
        graph: networkx.DiGraph[int] = networkx.DiGraph()
        graph.add_nodes_from(task.line for task in by_name.values())
        known = {str(n): by_name[task.name.lower()] for n, task in enumerate(tasks, 1)} | by_name
        for task in by_name.values():
            for line, word in () if task.is_ticked else task.keys.get("after", ()):
                if not (earlier := known.get(word.lower().removeprefix("#").removeprefix("cl/"))):
                    fix = f"give a task's `name:`, or its number from 1 to {len(tasks)}."
                    raise self._mistake(line, f"`after` names {word}, which is no task.", fix)
                graph.add_edge(earlier.line, task.line, line=line)
                task.after = list(dict.fromkeys([*task.after, earlier.name]))
            task.open_after = [name for name in task.after if not by_name[name.lower()].is_ticked]
        by_line = {task.line: task for task in tasks}
        if not networkx.is_directed_acyclic_graph(graph):
            circle = networkx.find_cycle(graph)
            names = ", ".join(by_line[edge[0]].name for edge in circle)
            problem = f"These tasks come after one another in a circle: {names}."
            line = max(graph.edges[edge[:2]]["line"] for edge in circle)
            raise self._mistake(line, problem, "remove one `after`.")
        return [by_line[line] for line in networkx.lexicographical_topological_sort(graph)]

    def _name(self, task: Task) -> tuple[int, str]:
        """Without a `name:` it comes from the first paragraph, and so survives a reordering."""
        for line, name in task.keys.get("name", ()):
            if not _NAME.fullmatch(name) or name.endswith(".lock") or len(name) > 100:
                fix = "use letters, digits, `-` and `_`."
                raise self._mistake(line, f"`name` {name!r} cannot name a branch.", fix)
            return line, name
        title = " ".join(re.split(r"\n\s*(?:\n|[-*+] |```)", task.text)[0].split())
        return task.line, f"{slug(title)}-{zlib.crc32(title.encode()) & 0xFFFFFF:06x}"

    def _tasks(self) -> Iterator[Task]:
        starts, ends = self._bounds()
        shared = self._text(range(starts[0]) if starts else range(0))
        for start in starts:
            end = min((line for line in (*starts, *ends) if line > start), default=len(self._lines))
            # Words under a heading in the middle of the list belong to the tasks below it.
            heading = max((line for line in ends if starts[0] < line < start), default=None)
            below = (
                range(0)
                if heading is None
                else range(heading, min(s for s in starts if s > heading))
            )
            yield self._task(start, end, f"{shared}\n\n{self._text(below)}".strip())

    def _bounds(self) -> tuple[list[int], list[int]]:
        """Gives the lines on which tasks begin, and the other lines that end one."""
        lists = (node for node in self._root.children if node.type.endswith("_list"))
        items = [_span(item).start for node in lists for item in node.children]
        sections = [_span(node).start for node in self._headings if node.markup == "##"]
        titles = [_span(node).start for node in self._headings if node.markup == "#"]

        def is_outside_sections(line: int) -> bool:
            return max((at for at in (*sections, *titles) if at < line), default=-1) not in sections

        if sections and not any(
            _BOX.match(self._title(n)) and is_outside_sections(n) for n in items
        ):
            return sections, titles
        # Details that are indented too little for Markdown are still their task's.
        margin = min((self._indent(line) for line in items), default=0)
        starts = [line for line in items if self._indent(line) <= margin + 1]
        return starts, [_span(node).start for node in self._headings if node.markup[0] == "#"]

    def _indent(self, line: int) -> int:
        return len(self._lines[line]) - len(self._lines[line].lstrip())

    def _title(self, line: int) -> str:
        return _MARKER.sub("", self._lines[line], count=1).rstrip()

    def _text(self, lines: range) -> str:
        """Headings with nothing under them say nothing to an agent."""
        kept = [self._lines[n].rstrip() for n in lines if n not in self._comments]
        has_words = any(line.strip(" \t-=*_") and not line.startswith("#") for line in kept)
        return "\n".join(kept).strip() if has_words else ""

    def _task(self, start: int, end: int, shared: str) -> Task:
        title, details, keys = self._title(start), [], dict[str, list[tuple[int, str]]]()
        box = _BOX.match(title)
        for n in (n for n in range(start + 1, end) if n not in self._comments):
            found = None if n in self._code else _KEY_LINE.fullmatch(self._lines[n])
            if found and (key := self._key(found[1], n + 1)):
                keys.setdefault(key, []).extend(self._values(key, found[2], n + 1, keys))
            else:
                details.append(self._lines[n].rstrip())
        body = textwrap.dedent("\n".join(details))
        text = f"{title[box.end() if box else 0 :]}\n{body}".strip()
        if not text:
            raise self._mistake(start + 1, "This task is empty.", "say what to do, or remove it.")
        return Task(start + 1, bool(box and box[1].strip()), text, shared, keys)

    def _key(self, word: str, line: int) -> str:
        """Gives nothing for an ordinary sentence with a colon. A typo would drop a bound."""
        key = re.sub("[ -]", "_", word.lower())
        if key in _KEYS:
            return key
        alike = [k for k in difflib.get_close_matches(key, _KEYS, cutoff=0.75) if k[0] == key[0]]
        for meant in alike or [k for k in _KEYS if sorted(k) == sorted(key)]:
            fix = f"rename it to `{meant}:`, or reword the line."
            raise self._mistake(line, f"`{word}:` is not a known key.", fix)
        return ""

    def _values(
        self, key: str, text: str, line: int, earlier: dict[str, list[tuple[int, str]]]
    ) -> list[tuple[int, str]]:
        parts = [text]
        if key in _LIST_KEYS:
            parts = re.split(
                r",|\s+" if key == "after" else r",|(?<=[/*])\s+", text.strip().strip("[]")
            )
        elif earlier.get(key):
            raise self._mistake(line, f"`{key}` is given twice.", "keep one.")
        quotes = "`" if key in ("gate", "validate") else "`\"'"
        values = [re.sub(rf"^([{quotes}])([^`]*)\1$", r"\2", part.strip()) for part in parts]
        values = [value for value in values if value and (key, value) != ("after", "and")]
        if not values:
            raise self._mistake(line, f"`{key}` has no value.", "put it on the same line.")
        return [(line, value) for value in values]


def _span(node: SyntaxTreeNode) -> range:
    return range(*node.map) if node.map else range(0)


def _is_comment(node: SyntaxTreeNode) -> bool:
    return node.type == "html_block" and node.content.lstrip().startswith("<!--")
