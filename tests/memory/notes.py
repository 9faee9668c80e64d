"""Writing notes by hand, and asking for them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from context_lifecycle.memory.catalog import store_source
from context_lifecycle.memory.recall import Question, recall

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"  # invented


class Result(NamedTuple):
    out: str
    err: str
    json: Any


def write(folder, path, content):
    file = Path(folder, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def put(folder, name, body="", **fields):
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    return write(folder, f"{name}.md", f"---\nname: {Path(name).name}\n{''.join(lines)}---\n{body}")


def ask(folder, query, rulings=None, **options):
    source = store_source(str(folder))
    source = source.replace(rulings=rulings) if rulings else source
    return recall([source], Question(query=query, **options))


def names(answer):
    return [Path(result["path"]).stem for result in answer["results"]]


def found(folder, query, **options):
    answer = ask(folder, query, **options)
    return answer["status"], names(answer)


def save(store, name, **options):
    return store.save(name, **{"type": "project", "description": "about it", **options})
