"""Versions that a release wrote must open, and score as they did, in every later one."""

import json
from pathlib import Path

import pytest

import hir

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("name", ["format1-lists", "format1-ratings", "format1-ranking"])
def test_a_released_version_gives_its_recorded_answers(name):
    model = hir.load(STORED / name)
    for call in json.loads((STORED / f"{name}.json").read_text()):
        subject = model.relation(call["relation"]) if "relation" in call else model
        answer = getattr(subject, call["method"])(**call["arguments"])
        assert leaves(answer) == pytest.approx(leaves(call["answer"]), abs=1e-4)


def test_a_released_version_cuts_words_as_it_did_when_it_learned_them():
    (query,) = hir.load(STORED / "format1-ranking").model.entities[1].attributes.columns.values()
    assert query.keys("किताब")[1:] == ["0~क", "0~त", "0~ब"]


def leaves(value):
    if isinstance(value, dict):
        return leaves(list(value.values()))
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list) else [value]
