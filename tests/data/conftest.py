import numpy as np
import pytest

from hir.data.encode import read_log
from hir.model import Model
from hir.options import Options


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes under a name, and returns the path."""

    def save(content, name="log.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(tmp_path, saved):
    """Reads a log from a source, or from a file's content."""

    def read(source, entities="user,item", start=None, **options):
        source = saved(source) if isinstance(source, str | bytes) else source
        return read_log(source, Options.gather({"entities": entities, **options}), tmp_path, start)

    return read


@pytest.fixture
def as_model(read):
    """What a model trained on this log knows of its files. It has no weights."""

    def as_model(source, entities="user,item", **options):
        log, stored = read(source, entities, **options), Options.gather({"entities": entities, **options})
        return Model(log.task, log.entities, stored.entities[-1], None, stored.model_dump(mode="json"))

    return as_model


@pytest.fixture
def decoded():
    """A log's rows as tuples of ids and the target."""

    def decoded(log):
        ids = [np.array([None, *entity.vocabulary.ids()], object) for entity in log.entities]
        columns = [each[indices] for each, indices in zip(ids, log.indices.T, strict=True)]
        return list(zip(*columns, log.target.tolist(), strict=True))

    return decoded


@pytest.fixture
def small_blocks(monkeypatch):
    """A few hundred rows then take every path that a log larger than memory does."""
    monkeypatch.setattr("hir.tables.text.PIECE", 200)
    monkeypatch.setattr("hir.tables.read.BLOCK_ROWS", 17)
    monkeypatch.setattr("hir.data.disk._IN_MEMORY", 64)
    for module in ("disk", "lists", "seen"):
        monkeypatch.setattr(f"hir.data.{module}.SLICE", 23)
