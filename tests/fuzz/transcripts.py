"""Fuzz both transcript readers: `python -m tests.fuzz.transcripts -max_total_time=120`."""

import json
import os
import sys
import tempfile

import atheris

from tests.project import DATA

with atheris.instrument_imports(include=["context_lifecycle"]):
    from context_lifecycle.hosts.metering import Meter
    from context_lifecycle.hosts.registry import adapter_for

LINES = [line for path in sorted(DATA.glob("c*/*.jsonl")) for line in path.read_text().splitlines()]
ODD_VALUES = (None, True, -1, 1e999, float("nan"), 10**400, "", "7", "\ud800", [], {}, [{}])


def damaged(value, choices):
    """A recorded line with one value, at any depth, replaced or removed."""
    if not isinstance(value, dict) or not value or not choices.ConsumeIntInRange(0, 5):
        return choices.PickValueInList(list(ODD_VALUES))
    key = choices.PickValueInList(list(value))
    rest = {name: item for name, item in value.items() if name != key}
    return rest | {key: damaged(value[key], choices)} if choices.ConsumeIntInRange(0, 5) else rest


def read_one(data):
    choices, lines = atheris.FuzzedDataProvider(data), []
    while choices.remaining_bytes() and len(lines) < 20:
        line, kind = choices.PickValueInList(LINES), choices.ConsumeIntInRange(0, 3)
        line = json.dumps(damaged(json.loads(line), choices)) if kind > 1 else line
        lines.append(line.encode() if kind else choices.ConsumeBytes(40))
    with tempfile.NamedTemporaryFile() as file:
        os.write(file.fileno(), b"\n".join(lines))
        for adapter in map(adapter_for, ("claude", "codex")):
            meter = Meter(path=file.name)
            meter.advance(adapter.read_usage, set())
            assert all(0 <= n < 2**63 for n in (meter.tokens, meter.cached, meter.context))
            json.dumps(vars(meter), allow_nan=False)


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_one)
    atheris.Fuzz()
