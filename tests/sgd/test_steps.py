"""The parts of a step, each against a slower or exact form."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from tests.sgd.logs import planted, problem_of

from hir.model import Link
from hir.training.sgd import blocks, fused
from hir.training.sgd.adagrad import Adagrad
from hir.training.sgd.batches import Batches
from hir.training.sgd.candidates import Negatives
from hir.training.sgd.network import Network

SIDE = {
    "doc": pd.DataFrame(
        {"doc": [f"d{i}" for i in range(20)], "tags": [f"a{i % 3}|b{i % 4}" for i in range(20)]}
    )
}


@pytest.mark.parametrize("target", ["click", "rating"])
@pytest.mark.parametrize(("dim", "core"), [(0, "none"), (5, "none"), (19, "diagonal")])
def test_the_fused_kernel_steps_as_autograd_does_through_the_chain(tmp_path, target, dim, core):
    frame = planted(40).assign(weight=np.linspace(0.2, 3, 40), extra=[f"x{i % 3}" for i in range(40)])
    given = {"target": target, "weight": "weight", "side": SIDE, "dim": dim, "core": core, "dropout": 0}
    problem, settings = problem_of(frame, tmp_path, entities=["user", "extra", "query", "doc"], **given)
    block = replace(problem.sample(problem.log), offset=np.linspace(-1, 1, 40, dtype=np.float32))
    results = []
    for descend in (lambda *step: fused.descend(problem, *step), Batches(problem).descend):
        network = Network(problem, settings)
        network.table *= 10
        adagrad = Adagrad(network, problem)
        losses = [
            descend(network, adagrad, row, np.random.default_rng(i)) for i, row in enumerate(block.batches(1))
        ]
        results.append([torch.tensor(losses), network.state_dict(), adagrad.squares])
    torch.testing.assert_close(*results, atol=2e-3, rtol=2e-3)
    expected = Batches(problem).raw_scores(network, block)
    np.testing.assert_allclose(fused.raw_scores(problem, network, block), expected, atol=1e-4)


@pytest.mark.parametrize("hidden", [0, 1, 2])
def test_the_exported_paper_form_is_equations_7_and_12(tmp_path, hidden):
    given = {"target": "rating", "form": "paper", "hidden": hidden, "dim": 4, "core": "dense"}
    problem, settings = problem_of(planted(30), tmp_path, **given)
    network = Network(problem, settings)
    network.head.hidden += torch.randn(hidden, 4, 4, generator=torch.Generator().manual_seed(0))
    weights = network.weights(problem, Link())
    for row in problem.log.indices:
        r, *others = (network.table[problem.layout.offsets[k] + index, :-1] for k, index in enumerate(row))
        for e, core in zip(others, [*network.chain.cores, network.head.core], strict=True):
            r = sum(e[i] * core[i] for i in range(4)).T @ r
        for layer in network.head.hidden:
            r = layer @ r
        served = np.stack([vectors[index] for vectors, index in zip(weights.vectors, row, strict=True)])
        torch.testing.assert_close(weights.chain(torch.from_numpy(served)[None])[0], network.head.output @ r)


def test_a_step_touches_only_the_rows_in_its_batch(tmp_path):
    problem, settings = problem_of(planted(500), tmp_path, target="click", core="dense")
    network, rows = Network(problem, settings), problem.read(problem.log, np.arange(3))
    before = network.table.clone()
    Batches(problem).descend(network, Adagrad(network, problem), rows, np.random.default_rng(0))
    changed = (network.table != before).any(1).nonzero().flatten()
    assert set(changed.tolist()) == set((rows.indices + problem.layout.offsets[:3]).flat)


def test_the_logq_correction_makes_a_sampled_sum_unbiased():
    random = np.random.default_rng(0)
    counts = np.concatenate([[0], 100_000 // np.arange(1, 3000), [0]])
    negatives, values, sums = Negatives(counts), counts**0.5, []
    for _ in range(200):
        positives = random.choice(len(counts), 200, p=counts / counts.sum()).astype(np.int32)
        drawn = negatives.for_softmax(positives, random)
        assert (drawn.indices[drawn.chosen] == positives).all()
        assert counts[drawn.indices].all()
        sums.append(values[drawn.indices] @ np.exp(-drawn.log_chance))
    assert np.mean(sums) == pytest.approx(values.sum(), rel=0.01)


@pytest.mark.parametrize("size", [1, 1000, (1 << 21) + 77])
def test_an_epoch_has_every_row_once_and_can_start_at_any_block(size):
    whole = list(blocks.shuffle(size, 5, np.random.default_rng(0)))
    assert (np.bincount(np.concatenate(whole), minlength=size) == 1).all()
    rest = blocks.shuffle(size, 5, np.random.default_rng(0), first=3)
    assert all(np.array_equal(a, b) for a, b in zip(whole[3:], rest, strict=True))
