import os
import sys

import pytest

from context_lifecycle.errors import CLError
from context_lifecycle.memory import recall, semantic
from context_lifecycle.memory.catalog import fused
from tests.memory.notes import ask, found, put, write


def test_fusion_needs_a_shared_word_or_real_nearness():
    words = {1: (1.0, 10), 2: (0.9, 20)}
    meaning = {1: (0.1, 11), 2: (0.5, 21), 3: (0.3, 31), 4: (0.2, 41)}
    assert fused(words, meaning, 0.25) == {
        1: (0.5, 10),
        2: (0.95, 20),
        3: (pytest.approx(0.25), 31),
    }


def test_nothing_is_fetched_unasked(folder):
    put(folder, "pet", "otter")
    assert ask(folder, "otter")["receipt"]["route"] == "lexical"
    assert not os.path.exists(semantic.model_dir())


def test_without_the_extra(folder, memory, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    put(folder, "pet", "otter")
    assert "leads" in memory("recall", "otter", "--store", folder).out
    assert "[semantic]" in memory("recall", "otter", "--store", folder, "--semantic", code=1).err


def test_a_damaged_model_leaves_lexical_recall_working(folder):
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        write(semantic.model_dir(), name, "junk")
    put(folder, "pet", "otter")
    answer = ask(folder, "otter")
    assert answer["status"] == "leads" and "cannot be loaded" in answer["warnings"][0]
    with pytest.raises(CLError, match="delete that folder"):
        ask(folder, "otter", semantic=True)


def test_the_real_model_finds_a_paraphrase(folder, monkeypatch):
    try:
        semantic.fetch()
    except CLError as error:
        pytest.skip(error.problem)
    put(folder, "n1", "Our automobile needs new tyres before winter.")
    put(folder, "n2", "Invoices are sent monthly.")
    put(folder, "long", "x " * 90, description="pipe, " * 600)  # more than the model takes
    query = "car wheel replacement"
    assert found(folder, query, semantic=False) == ("none", [])
    assert found(folder, query) == ("leads", ["n1"])
    assert ask(folder, query)["receipt"]["route"] == "fused"
    assert found(folder, "photosynthesis in ferns") == ("none", [])
    put(folder, "n1", "Lunch is at noon.")
    assert found(folder, query) == ("none", [])
    put(folder, "n3", "Text.")
    monkeypatch.setattr(recall, "_UNASKED_EMBEDDINGS", 0)
    assert "--semantic" in ask(folder, query)["warnings"][0]
