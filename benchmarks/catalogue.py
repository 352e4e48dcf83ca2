"""Exact top 10 of a million items, beside faiss's IndexFlatIP, on one thread.

    pip install -r benchmarks/requirements/catalogue.txt
    python -m benchmarks.catalogue

hir is timed through `Predictor.rank`, from a user's id to the items' ids. faiss is given the query vector,
gets each bias as a 33rd coordinate, and takes exclusions and filters as ID selectors built beforehand.
"""

import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import hir
from benchmarks.table import print_head, print_row
from hir.chain import Chain
from hir.data.encode import read_log
from hir.model import Link, Model, Weights
from hir.options import Options
from hir.store import Store

ITEMS, USERS, DIM, GENRES = 1_000_000, 100, 32, 10


def catalogue_entities(genres, scratch):
    items = np.char.add("d", np.arange(ITEMS).astype(str))
    users = np.char.add("u", (np.arange(ITEMS) % USERS).astype(str))
    pq.write_table(
        pa.table({"item": items, "genre": np.char.add("g", genres.astype(str))}), scratch / "items.parquet"
    )
    options = Options(entities=["user", "item"], side={"item": scratch / "items.parquet"})
    return read_log(pa.table({"user": users, "item": items}), options, scratch).entities


def random_table(rows, spread, random):
    """Norms are log-normal with this spread. Biases are a tenth of the norm."""
    table = random.standard_normal((rows, DIM + 1), np.float32)
    table[:, :-1] /= np.linalg.norm(table[:, :-1], axis=1, keepdims=True)
    table[:, -1] *= 0.1
    return table * random.lognormal(0, spread, (rows, 1)).astype(np.float32)


def compare(model, in_genre):
    users, items = model.model.entities
    user_vectors, item_vectors = model.model.weights.vectors
    index = faiss.IndexFlatIP(DIM + 1)
    index.add(item_vectors[1:])
    bitmap = np.packbits(in_genre, bitorder="little")
    cases = defaultdict(list)
    for user, vector in zip(users.vocabulary.ids(), user_vectors[1:], strict=True):
        query = np.append(vector[:-1], np.float32(1))[None]
        top = index.search(query, 50)[1][0]
        exclusion = {"exclude": items.vocabulary.ids(top + 1)}
        for case, rules, selector in (
            ("plain", {}, None),
            ("`exclude` of the top 50", exclusion, faiss.IDSelectorNot(faiss.IDSelectorBatch(top))),
            ("`filter` keeping a tenth", {"filter": {"genre": ["g0"]}}, faiss.IDSelectorBitmap(bitmap)),
        ):
            theirs = partial(index.search, query, 10, params=faiss.SearchParameters(sel=selector))
            cases[case].append((partial(model.rank, {"user": user}, **rules), theirs))
    for case, calls in cases.items():
        (ours, our_time), (theirs, their_time) = map(timed, zip(*calls, strict=True))
        for results, (_, found) in zip(ours, theirs, strict=True):
            assert {each["id"] for each in results} == set(items.vocabulary.ids(found[0] + 1))
        yield case, our_time, their_time


def timed(calls):
    """The results, and the median milliseconds."""
    results, marks = [], [time.perf_counter()]
    for call in calls:
        results.append(call())
        marks.append(time.perf_counter())
    return results, 1000 * np.median(np.diff(marks))


def main():
    faiss.omp_set_num_threads(1)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    print_head("norms", "request", "hir, ms", "faiss, ms", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        entities = catalogue_entities(random.integers(GENRES, size=ITEMS), Path(folder))
        in_genre = np.isin(np.arange(1, ITEMS + 1), entities[1].attributes.holders("genre", ["g0"]))
        for norms, spread in ("equal", 0.0), ("long-tailed", 0.5):
            vectors = [random_table(USERS + 1, 0, random), random_table(ITEMS + 1, spread, random)]
            Store(folder).save(
                Model(
                    "ranking", entities, "item", Weights(Chain(2, DIM, "none"), Link(), vectors, [None] * 2)
                )
            )
            for case, ours, theirs in compare(hir.load(folder), in_genre):
                print_row(norms, case, ours, theirs, theirs / ours, decimals=2)


if __name__ == "__main__":
    main()
