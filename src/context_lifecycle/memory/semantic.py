"""Ranking by meaning, with a small local model. Needs the `semantic` extra."""

from __future__ import annotations

import importlib.util
import json
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_lifecycle.config.paths import cache_root
from context_lifecycle.errors import CLError
from context_lifecycle.memory.catalog import PASSAGE_BITS, Catalog, Hits, best_passages
from context_lifecycle.text import one_line

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Vectors are cached with the passages, so another model needs another catalog layout.
MODEL = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
_PACKAGES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
# Set in the tokenizer's own file, since each version of the library has other methods for it.
_ONE_TEXT_AT_A_TIME = {
    "padding": None,
    "truncation": {
        "direction": "Right",
        "max_length": 256,
        "strategy": "LongestFirst",
        "stride": 0,
    },
}
_BATCH = 64  # passages to a transaction
LEAST_SIMILARITY = 0.25  # the cosine of two unrelated texts seldom passes this

ProgressBar = Callable[[Sequence[Any]], Iterable[Any]]


def model_dir() -> str:
    return os.path.join(cache_root(os.environ), "models", MODEL.partition("/")[2])


def _is_installed() -> bool:
    return all(map(importlib.util.find_spec, _PACKAGES))


def is_ready() -> bool:
    files = [os.path.join(model_dir(), name) for name in (_TOKENIZER, _WEIGHTS)]
    return all(map(os.path.isfile, files)) and _is_installed()


def fetch() -> None:
    """Downloads the model, with a progress bar. Only a person's request leads here."""
    if not _is_installed():
        fix = "reinstall `cl` from its clone with it, as in `uv tool install '.[semantic]'`."
        raise CLError("Semantic search needs an extra that is not installed.", fix)
    from huggingface_hub import hf_hub_download

    for name in (_TOKENIZER, _WEIGHTS):
        try:
            hf_hub_download(MODEL, name, revision=_REVISION, local_dir=model_dir())
        except Exception as error:  # the hub's and its HTTP client's errors share no base
            fix = f"check the network, or copy {_TOKENIZER} and {_WEIGHTS} into {model_dir()}."
            raise CLError(f"{MODEL} could not be fetched: {one_line(str(error))}", fix) from None


class Embedder:
    def __init__(self, folder: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        try:
            settings = json.loads(Path(folder, _TOKENIZER).read_bytes()) | _ONE_TEXT_AT_A_TIME
            tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
            self._model = onnxruntime.InferenceSession(
                os.path.join(folder, _WEIGHTS), providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            problem = f"The model in {folder} cannot be loaded: {one_line(str(error))}"
            raise CLError(problem, "delete that folder; `--semantic` fetches it again.") from None
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # 1.0

    def __call__(self, text: str) -> NDArray[Any]:
        """Embeds one text as a unit vector. In a quantised model, texts in a batch interfere."""
        import numpy

        ids = numpy.array([self._tokenizer.encode(text).ids], dtype=numpy.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self._model.run(None, feed)[0][0].mean(axis=0)
        return numpy.asarray(mean / numpy.linalg.norm(mean), dtype=numpy.float32)


@cache
def embedder(folder: str) -> Embedder:
    return Embedder(folder)


def backlog(catalog: Catalog) -> int:
    """Tells how many passages have no vector yet."""
    return int(catalog.db.execute("SELECT count(*) - count(vector) FROM passages").fetchone()[0])


def by_meaning(catalog: Catalog, query: str, progress: ProgressBar = iter) -> Hits:
    """Returns each note's highest cosine with the query."""
    import numpy

    embed = embedder(model_dir())
    _embed_new_passages(catalog, embed, progress)
    rows = catalog.db.execute("SELECT id, vector FROM passages WHERE vector NOT NULL").fetchall()
    if not rows:
        return {}
    vectors = numpy.frombuffer(b"".join(row[1] for row in rows), dtype=numpy.float32)
    cosines = vectors.reshape(len(rows), -1) @ embed(query)
    return best_passages(list(zip((row[0] for row in rows), cosines.tolist(), strict=True)))


def _embed_new_passages(catalog: Catalog, embed: Embedder, progress: ProgressBar) -> None:
    rows = catalog.db.execute(
        "SELECT passages.id, iif(description = '', name, description), text FROM passages "
        f"JOIN notes ON notes.id = passages.id >> {PASSAGE_BITS} WHERE vector IS NULL"
    ).fetchall()
    for batch in progress([rows[at : at + _BATCH] for at in range(0, len(rows), _BATCH)]):
        done = [(embed(f"{head}\n{text}").tobytes(), key, text) for key, head, text in batch]
        with catalog.writing():
            catalog.db.executemany("UPDATE passages SET vector = ? WHERE id = ? AND text = ?", done)
