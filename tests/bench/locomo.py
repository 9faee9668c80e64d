"""Recall on LoCoMo, beside three simpler designs.

    python tests/bench/locomo.py PATH/TO/locomo10.json [--semantic]

LoCoMo is by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (ACL 2024, arXiv:2402.17753), under
CC BY-NC 4.0, so it is not in this repository: see https://github.com/snap-research/LoCoMo.
One store for each conversation, one note for each session, categories 1 to 4. A question is a hit
when any of its evidence notes is in the top five.
"""

import argparse
import json
import os
import re
import sqlite3
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from context_lifecycle.memory import semantic
from context_lifecycle.memory.catalog import store_source
from context_lifecycle.memory.recall import Question, recall

TOP = 5
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
TURNS_TO_A_CHUNK = 4


def sessions_of(conversation):
    """Each session's date and turns, by number. Captions of shared images are left out."""
    return {
        int(key.removeprefix("session_")): (
            conversation[f"{key}_date_time"],
            [f"{turn['speaker']}: {turn['text']}" for turn in turns],
        )
        for key, turns in conversation.items()
        if re.fullmatch(r"session_\d+", key)
    }


def questions_of(sample):
    for item in sample["qa"]:
        evidence = {int(n) for n in re.findall(r"D:?(\d+):", " ".join(item["evidence"]))}
        if item["category"] in CATEGORIES and evidence:
            yield item["question"], item["category"], evidence


def product(store, use_meaning):
    def rank(query):
        answer = recall([store_source(store)], Question(query=query, semantic=use_meaning))
        return [int(result["name"].removeprefix("session-")) for result in answer["results"]]

    return rank


def best_first(scores):
    return sorted(scores, key=scores.get, reverse=True)


def best_of_each(pairs):
    return dict(sorted(pairs, key=lambda pair: pair[1]))


def min_max(scores):
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return Counter({key: (score - low) / (high - low or 1) for key, score in scores.items()})


def baselines(sessions, embed):
    chunks = [
        (number, "\n".join([date, *turns[start : start + TURNS_TO_A_CHUNK]]))
        for number, (date, turns) in sessions.items()
        for start in range(0, len(turns), TURNS_TO_A_CHUNK)
    ]
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE chunks USING fts5(note UNINDEXED, text, tokenize=porter)")
    db.executemany("INSERT INTO chunks VALUES (?, ?)", chunks)

    def words(query):
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        return best_of_each(db.execute("SELECT note, -rank FROM chunks(?)", [match]))

    rankers = {"chunked FTS5": lambda query: best_first(words(query))}
    if embed:
        parts = [(number, embed(text)) for number, text in chunks]
        wholes = [(n, embed("\n".join([date, *turns]))) for n, (date, turns) in sessions.items()]

        def meaning(query, vectors):
            asked = embed(query)
            return best_of_each((number, float(vector @ asked)) for number, vector in vectors)

        rankers["min-max sum"] = lambda q: best_first(
            min_max(words(q)) + min_max(meaning(q, parts))
        )
        rankers["whole-note embeddings"] = lambda query: best_first(meaning(query, wholes))
    return rankers


def write_store(folder, sessions):
    folder.mkdir()
    for number, (date, turns) in sessions.items():
        head = f"name: session-{number}\ndescription: {json.dumps(date)}\n"
        (folder / f"session-{number}.md").write_text(
            "\n".join([f"---\n{head}---\n", *turns]), "utf-8"
        )
    return str(folder)


def measure(samples, scratch, with_meaning):
    embed = semantic.embedder(semantic.model_dir()) if with_meaning else None
    outcomes = defaultdict(list)
    for index, sample in enumerate(samples):
        sessions = sessions_of(sample["conversation"])
        store = write_store(scratch / f"conversation-{index}", sessions)
        rankers = {"cl, lexical": product(store, False)}
        rankers |= {"cl, semantic": product(store, True)} if with_meaning else {}
        rankers |= baselines(sessions, embed)
        for query, category, evidence in questions_of(sample):
            for name, rank in rankers.items():
                outcomes[name].append((category, bool(evidence & set(rank(query)[:TOP]))))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="locomo10.json")
    parser.add_argument("--semantic", action="store_true", help="fetch the model and use it too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        if args.semantic:
            semantic.fetch()
        outcomes = measure(json.loads(args.data.read_bytes()), Path(scratch), args.semantic)
    print(
        f"Recall@{TOP} on {len(outcomes['cl, lexical']):,} LoCoMo questions (Maharana et al., 2024)"
    )
    print(f"{'':24}", *(f"{title:>12}" for title in ["all", *CATEGORIES.values()]))
    for name, rows in outcomes.items():
        groups = [rows, *([row for row in rows if row[0] == each] for each in CATEGORIES)]
        shares = [f"{sum(hit for _, hit in group) / len(group):12.1%}" for group in groups]
        print(f"{name:24}", *shares)


if __name__ == "__main__":
    main()
