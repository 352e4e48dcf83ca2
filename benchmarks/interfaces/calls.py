"""Single calls, one after another: of a `Predictor`, and of a service with one worker."""

import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import orjson

import hir
from benchmarks.interfaces.shapes import SHAPES
from benchmarks.serving import servers
from benchmarks.serving.load import Connection
from benchmarks.table import print_table
from hir.store import Store
from hir_service.limits import MAX_BODY_BYTES

_SECONDS, _VARIANTS = 0.3, 7
_SETTINGS = {"dim": 32, "core": "diagonal", "regularization": 8, "learning_rate": 0.05}  # alike for all
_METHODS = {"/yield": "yields"}


def calls(rows: int = 300_000, sizes: tuple[int, int] = (1000, 10_000)):
    """Median milliseconds. A blank is a call that Python lacks, or a body that is over the limit."""
    tables = {"Python": defaultdict(list), "HTTP": defaultdict(list)}
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            model = hir.train(Path(folder, "log.csv"), **shape.write(Path(folder), rows), **_SETTINGS)
            with servers.hir(Store(Path(folder, "models"))) as server:
                server.workers(1)
                with Connection(server.port) as connection:
                    for name, path, bodies in _requests(shape.log(rows), sizes):
                        tables["Python"][name].append(_in_python(model, path, bodies))
                        tables["HTTP"][name].append(_over_http(connection, path, bodies))
    for interface, table in tables.items():
        figures = {name: row for name, row in table.items() if any(row)}
        print_table(f"{interface}, ms", [shape.name for shape in SHAPES], figures)


def _requests(log, sizes):
    """A name, a route and some bodies for each case. The context has the log's first user."""
    entities, random = log.drop(columns=["position", "click"]), np.random.default_rng(0)

    def rows(count):
        return entities.iloc[random.integers(len(log), size=count)].to_dict("records")

    def items(count):
        return log["item"].iloc[random.integers(len(log), size=count)].tolist()

    def asked(**fields):
        context = rows(1)[0] | {"user": log["user"][0]}
        del context["item"]
        return {"context": context, **fields}

    sized = {
        "/score": lambda n: {"instances": rows(n)},
        "/rank": lambda n: asked(candidates=items(n)),
        "/slate": lambda n: asked(candidates=items(n)),
        "/yield": lambda n: asked(lists=np.reshape(items(n), (-1, 2)).tolist()),
    }
    single = {
        ("/rank", "the catalogue"): lambda: asked(),
        ("/rank", "the catalogue, `exclude_seen`"): lambda: asked(exclude_seen=True),
        ("/rank", "the catalogue, `filter`"): lambda: asked(filter={"genre": ["g1", "g2"]}),
        ("/rank", "the catalogue, `explore`"): lambda: asked(explore=0.1),
        ("/rank", "the catalogue, `history` of 20"): lambda: asked(history=items(20)),
        ("/similar", "the catalogue"): lambda: {"entity": "item", "id": items(1)[0]},
        ("/explain", "a row"): lambda: {"entities": rows(1)[0]},
        ("/entities", "an id"): lambda: {"id": items(1)[0], "attributes": {"genre": "g1"}},
    }
    cases = {(path, f"{n:,}"): partial(body, n) for path, body in sized.items() for n in sizes} | single
    for n in sizes:  # last, since they change many vectors
        cases["/feedback", f"{n:,}"] = lambda n=n: {"events": [{"entities": r, "target": 1} for r in rows(n)]}
    for (path, what), body in cases.items():
        yield f"`{path}` of {what}", path, [body() for _ in range(_VARIANTS)]


def _in_python(model, path, bodies):
    method = getattr(model, _METHODS.get(path, path[1:]), None)
    return method and _median_milliseconds([partial(method, **body) for body in bodies])


def _over_http(connection, path, bodies):
    encoded = list(map(orjson.dumps, bodies))
    if max(map(len, encoded)) > MAX_BODY_BYTES:
        return None
    return _median_milliseconds([partial(connection.exchange, path, body) for body in encoded])


def _median_milliseconds(variants):
    variants[0]()
    marks = [time.perf_counter()]
    while len(marks) <= len(variants) or marks[-1] < marks[0] + _SECONDS:
        variants[len(marks) % len(variants)]()
        marks.append(time.perf_counter())
    return 1000 * np.median(np.diff(marks))
