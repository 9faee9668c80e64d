"""`cl memory` and `cl mcp`. What only one command needs is imported by that command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.memory_options import (
    StoreOption,
    TypeFilter,
    existing_store,
    memory_here,
)
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, emit_json, note, report, say
from context_lifecycle.errors import Refused
from context_lifecycle.memory import semantic as model
from context_lifecycle.memory.catalog import Catalog, consult, store_source
from context_lifecycle.memory.note import MAX_NOTE_BYTES, STALE_DAYS, NoteType, read_note
from context_lifecycle.memory.project_memory import ProjectMemory
from context_lifecycle.memory.recall import Question, paths_called, recall
from context_lifecycle.text import count, one_line

_HEADINGS = {
    "match": "match: this is the note by that name.",
    "leads": "leads: no note has that name. These are similar; read one before you rely on it.",
    "ambiguous": "ambiguous: these notes answer to that name equally. Ask for one of them.",
    "none": "none: no current note bears on that.",
}

Target = Annotated[
    str,
    typer.Argument(metavar="CLIENT|FILE", help="A client, such as claude, or an instruction file."),
]


memory_app = typer.Typer(help="Notes that outlive a task, shared by all your agents.")


@memory_app.command()
def init(store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Create the project's store. One that exists is left as it is."""
    root = memory_here(store).created().root
    hint = "Next: `cl memory connect CLIENT`, and `cl memory add`."
    report({"store": root}, f"Notes are kept in {root}.\n{hint}", as_json)


@memory_app.command()
def add(
    name: Annotated[str, typer.Argument(help="A few words, such as run-migrations-first.")],
    kind: Annotated[NoteType, typer.Option("--type", help="The kind of fact.")],
    description: Annotated[str, typer.Option(help="One line: when the note matters.")],
    body: Annotated[str | None, typer.Option(help="The fact, and why. `-` reads stdin.")] = None,
    alias: Annotated[list[str] | None, typer.Option(help="Another name. Repeatable.")] = None,
    supersedes: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A note that this one replaces.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Save a note, or update the one with that name."""
    if body == "-":
        body = sys.stdin.buffer.read(MAX_NOTE_BYTES + 1).decode("utf-8-sig", "surrogateescape")
    saved = (memory_here(store).created()).save(
        name,
        type=kind,
        description=description,
        body=body,
        aliases=alias or (),
        supersedes=supersedes or (),
    )
    data = saved.as_json()
    lines = [f"{'Added' if saved.created else 'Updated'} {data['path']}"]
    report(data, "\n".join(lines + [f"It supersedes {old}" for old in saved.superseded]), as_json)
    for warning in saved.warnings:
        note(warning)


@memory_app.command("list")
def list_notes(kind: TypeFilter = "", store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """List the notes, and say where they are kept."""
    root = memory_here(store).root if store is None else existing_store(store)

    def rows(catalog: Catalog) -> list[dict[str, str]]:
        return [
            entry._asdict()
            | {"path": os.path.join(root, entry.path)}
            | {"status": catalog.validity.of(entry.path).status}
            for entry in catalog.entries()
            if kind.lower() in ("", entry.type)
        ]

    notes = consult(store_source(root), rows)
    width = min(max((len(row["name"]) for row in notes), default=0), 40)
    lines = [f"{count(len(notes), 'note')} in {root}"]
    for row in notes:
        status = "" if row["status"] == "current" else f"({row['status']}) "
        about = status + one_line(row["description"], 100)
        lines.append(f"  {row['name']:{width}}  {row['type']:9}  {about}".rstrip())
    report({"store": root, "notes": notes}, "\n".join(lines), as_json)


@memory_app.command()
def show(
    name: Annotated[str, typer.Argument(help="A note's name, alias or path in the store.")],
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Print one note, even a superseded one."""
    from context_lifecycle.memory.note_store import one_named

    root = existing_store(store)

    def find(catalog: Catalog) -> tuple[str, str, str]:
        path = one_named(catalog, name, paths_called(catalog, name.removeprefix(f"{root}/")))
        ruling = catalog.validity.of(path)
        return path, ruling.status, ruling.replaced_by

    path, status, successor = consult(store_source(root), find)
    if (found := read_note(root, path)) is None:
        raise Refused(f"{path} has just been removed.")
    data = {key: getattr(found, key) for key in ("name", "description", "type", "aliases", "body")}
    data |= {"path": os.path.join(root, path), "sha256": found.sha256, "status": status}
    data |= {"replaced_by": successor or None, "frontmatter": found.frontmatter}
    header = f"---\n{found.frontmatter_text}---\n\n" if found.frontmatter_text else ""
    report(data, header + found.body, as_json)
    if status != "current":
        note(f"This note is {status}" + (f": see {successor}." if successor else "."))


@memory_app.command("recall")
def recall_notes(
    query: Annotated[list[str], typer.Argument(help="A note's name or alias, or a question.")],
    store: StoreOption = None,
    kind: TypeFilter = "",
    limit: Annotated[int, typer.Option(min=1, help="The most results.")] = Question.limit,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Search your other projects' stores too.")
    ] = False,
    history: Annotated[
        bool, typer.Option("--history", help="Search checkpoints and observation summaries too.")
    ] = False,
    semantic: Annotated[
        bool | None,
        typer.Option(
            help="Search by meaning too, fetching a 23 MB model once. Default: if it is there."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a note by name, else by search, with a receipt."""
    memory = memory_here(store and existing_store(store))
    sources = memory.sources(all_projects=all_projects, history=history)
    if history and not memory.anchor:
        note("There is no history to search: `cl init` has not been run in this project.")
    if semantic and not model.is_ready():
        model.fetch()
        note(f"Fetched {model.MODEL} into {model.model_dir()}")
    question = Question(query=" ".join(query), type=kind, limit=limit, semantic=semantic)
    answer = recall(sources, question, _progress)
    report(answer, _answer_text(answer), as_json)
    for warning in () if as_json else answer["warnings"]:
        note(warning)


def _answer_text(answer: dict[str, Any]) -> str:
    lines = [_HEADINGS[answer["status"]]]
    for result in answer["results"]:
        lines += _result_lines(result)
    if answer["related"]:
        lines += ["", "Only similar:"]
        lines += [f"  {_title(each)} ({each['path']})" for each in answer["related"]]
    if answer["suggestions"]:
        lines.append(f"Did you mean: {', '.join(answer['suggestions'])}?")
    receipt = answer["receipt"]
    facts = [receipt["time"], receipt["route"]]
    facts += [f"{key} {receipt[key][:12]}" for key in receipt if "sha" in key and receipt[key]]
    return "\n".join([*lines, "", f"receipt: {', '.join(facts)}, in {receipt['store']}"])


def _title(result: dict[str, Any]) -> str:
    name = result["name"] + (" (provisional)" if result["status"] == "provisional" else "")
    return one_line(": ".join(filter(None, [name, result["description"] or ""])), 160)


def _result_lines(result: dict[str, Any]) -> list[str]:
    details = [result["path"], result["replaces"] and f"replaces {result['replaces']}"]
    details += [result["snippet"]] if result["snippet"] != result["description"] else []
    return ["", _title(result), *(f"  {detail}" for detail in details if detail)]


def _progress(batches: Sequence[Any]) -> Iterable[Any]:
    if len(batches) < 2 or not sys.stderr.isatty():
        return batches
    from rich.console import Console
    from rich.progress import track

    return track(batches, "Embedding notes", console=Console(stderr=True), transient=True)


@memory_app.command()
def check(
    store: StoreOption = None,
    fix: Annotated[bool, typer.Option("--fix", help="First bring MEMORY.md in step.")] = False,
    stale_days: Annotated[
        int, typer.Option(min=1, help="A note untouched for longer is stale.")
    ] = STALE_DAYS,
    as_json: JsonFlag = False,
) -> None:
    """Find broken links, orphans, clashing aliases and stale or malformed notes. Exit 1 if any."""
    from context_lifecycle.memory import check as checking
    from context_lifecycle.memory.note_store import Store

    opened = Store(existing_store(store))
    if fix:
        checking.mend_index(opened)
    found = checking.check(opened, stale_days)
    lines = [f"{path}: {flaw.kind}: {flaw.problem}\n  Fix: {flaw.fix}" for path, flaw in found]
    lines.append(f"{count(len(found), 'problem') if found else 'No problems'} in {opened.root}")
    problems = [{"path": os.path.join(opened.root, path), **vars(flaw)} for path, flaw in found]
    report({"store": opened.root, "ok": not found, "problems": problems}, "\n".join(lines), as_json)
    raise typer.Exit(1 if found else 0)


@memory_app.command()
def connect(
    target: Target,
    store: StoreOption = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Point an agent at the store, and copy the notes that it kept by itself."""
    _rewire(target, memory_here(store), True, dry_run, as_json)


@memory_app.command()
def disconnect(
    target: Target,
    store: StoreOption = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Undo `connect`. The notes stay."""
    _rewire(target, memory_here(store), False, dry_run, as_json)


def _rewire(target: str, memory: ProjectMemory, join: bool, dry_run: bool, as_json: bool) -> None:
    from context_lifecycle.memory import connect as wiring

    changes = (wiring.plan if dry_run else wiring.carry_out)(target, memory, join, os.environ)
    if as_json:
        edits = [{"path": change.path, "diff": change.diff()} for change in changes]
        return emit_json({"store": memory.root, "dry_run": dry_run, "changes": edits})
    for change in changes:
        done = f"{'Removed' if change.after is None else 'Wrote'} {change.path}"
        say(change.diff() if dry_run else done)
    if not changes:
        say("Nothing to change.")
    return None


@memory_app.command()
def sync(
    action: Annotated[
        Literal["status", "pull", "push"], typer.Argument(help="`push` pulls first.")
    ] = "status",
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Exchange the store's commits with its Git upstream, merging if both have moved."""
    from context_lifecycle.memory import sync as syncing
    from context_lifecycle.memory.note_store import Store

    done = syncing.sync(Store(existing_store(store)), action)
    counts = {"Pulled {}.": done.pulled, "Pushed {}.": done.pushed}
    counts |= {"{} to pull.": done.behind, "{} to push.": done.ahead}
    news = [text.format(count(number, "commit")) for text, number in counts.items() if number]
    summary = " ".join(news) or "Up to date."
    report(vars(done), f"{done.checkout} and {done.upstream}: {summary}", as_json)


def mcp_command(
    store: StoreOption = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer recall alone.")] = False,
) -> None:
    """Serve the memory store to an MCP host, over stdio."""
    from context_lifecycle.memory.mcp_server import build_server

    build_server(memory_here(store), read_only).run("stdio")
