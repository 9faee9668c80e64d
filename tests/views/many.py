"""Anchors with very many sessions, made by copying real ones."""

import re
from pathlib import Path

RANDOM_PART = re.compile(rb"(?<=\d{4}-\d\d-\d\d-)[0-9a-f]{12}")


def add_chain(project, resumes):
    """One task, resumed that many times. The last session is left current."""
    project.start("--task", "Port the parser", "--tool-calls", 50)
    links = []
    for _ in range(3):
        project.checkpoint("Some of it", "--next", "The rest")
        links.append(project.env["CL_SESSION_ID"])
        project.resume()
    before, model = (_own_ids(project, session) for session in links[1:])
    files, last = _take(project, links[2]), _take(project, project.env["CL_SESSION_ID"])
    earlier = before
    for number in range(resumes - 2):
        own = _new_ids(model, number)
        _put(files, dict(zip([*before, *model], [*earlier, *own], strict=True)))
        earlier = own
    _put(last, dict(zip(model, earlier, strict=True)))


def add_finished(project, sessions):
    """That many separate tasks, each done."""
    session = project.start("--task", "Port the parser", "--tool-calls", 50)
    project.checkpoint("All of it", "--done")
    model, files = _own_ids(project, session), _files(project, session)
    for number in range(sessions - 1):
        _put(files, dict(zip(model, _new_ids(model, number), strict=True)))


def _files(project, session):
    found = project.root.glob(f".context/**/{session}/**/*")
    return {path: path.read_bytes() for path in sorted(found) if path.is_file()}


def _take(project, session):
    files = _files(project, session)
    for path in files:
        path.unlink()
    for folder in sorted(project.root.glob(f".context/**/{session}/**"), reverse=True):
        folder.rmdir()
    return files


def _own_ids(project, session):
    """The session's, then its documents', in the order of their folders."""
    paths = sorted(project.root.glob(f".context/sessions/{session}/*/*.yaml"))
    return list(dict.fromkeys(RANDOM_PART.findall(b" ".join(map(bytes, paths)))))


def _new_ids(model, number):
    return [b"%08x%04x" % (number, place) for place in range(len(model))]


def _put(files, names):
    def renamed(text):
        return RANDOM_PART.sub(lambda found: names.get(found[0], found[0]), text)

    for path, content in files.items():
        copy = Path(renamed(bytes(path)).decode())
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(renamed(content))
