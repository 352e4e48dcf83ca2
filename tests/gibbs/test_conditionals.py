"""Each conditional of the sampler against its closed form, worked out here in plain float64."""

import numpy as np
import pytest
import torch
from scipy import sparse, stats

from hir.chain import Chain
from hir.entity import Entity
from hir.training.gibbs.design import Block, Design, Relation
from hir.training.gibbs.effects import Effects, update_effects
from hir.training.gibbs.kernels import Belief, Form
from hir.training.gibbs.noise import DEGREES, Noise
from hir.training.gibbs.priors import Population, Walk
from hir.training.gibbs.rowsolve import RowSolver, raw_scores
from hir.training.gibbs.sampler import Sampler
from hir.training.gibbs.wishart import MEAN_ROWS, Precision
from hir.vocabulary import Vocabulary

DRAWS = 4000
COVARIANCE = np.array([[1.0, 0.6], [0.6, 2.0]])


def tiny(dim, columns=((0, 1, 2), (0, 1)), rows=300, ids=4):
    """A design with these types in each relation, its form and a random table."""
    random = np.random.default_rng(0)
    entity = Entity("id", "id", Vocabulary.from_ids([str(i) for i in range(1, ids)]), np.ones(ids, np.int64))
    blocks = [Block(entity, 1 + ids * k) for k in range(3)]
    relations = []
    for types in columns:
        cells = np.column_stack([blocks[k].offset + random.integers(ids, size=rows) for k in types])
        cells = cells[cells[:, 0] != cells[:, 1]].astype(np.int32)
        relations.append(
            Relation(list(types), cells, *random.uniform(0.5, 2, (2, len(cells))).astype(np.float32))
        )
    form = Form.of(np.resize(np.float32([2, 0, 1]), dim), len(relations))
    table = np.zeros((1 + 3 * ids, len(form.gate)), np.float32)
    table[1:, : form.size] = random.normal(0, 0.3, (3 * ids, form.size))
    return Design(blocks, relations), form, table


def chain_scores(table, form, relation, cells):
    chain = Chain(cells.shape[1], form.dim, "diagonal").requires_grad_(False)
    chain.cores.data[:] = torch.from_numpy(form.gate[: form.dim])
    return chain(table[:, [*range(form.dim), form.dim + relation]][torch.from_numpy(cells)])


def closed_form(design, form, table, row, noise, precision, pull):
    """The mean and covariance of a row, from the derivatives of the served chain's squared error."""

    def energy(x):
        whole = torch.from_numpy(table[:, : form.size]).double().index_put([torch.tensor(row)], x)
        total = 0
        for number, each in enumerate(design.relations):
            errors = chain_scores(whole, form, number, each.cells) - torch.from_numpy(each.target)
            total = total + (errors**2 * torch.from_numpy(each.weight * noise[number])).sum() / 2
        return total

    zero = torch.zeros(form.size, dtype=torch.float64)
    covariance = np.linalg.inv(precision + torch.autograd.functional.hessian(energy, zero).numpy())
    return covariance @ (pull - torch.autograd.functional.jacobian(energy, zero).numpy()), covariance


def assert_gaussian(draws, mean, covariance):
    whitened = (np.array(draws) - mean) @ np.linalg.cholesky(np.linalg.inv(covariance))
    assert whitened.mean(0) == pytest.approx(0, abs=0.07)
    assert np.cov(whitened.T) == pytest.approx(np.eye(len(mean)), abs=0.12)


def solve_row(design, form, table, draws=1, random=None, keep=0.0, block=0):
    """The states of a type's id 1 under a fixed prior, and their closed form."""
    row = design.blocks[block].offset + 1
    precision, pull = np.eye(form.size) + 0.3, np.linspace(-1, 1, form.size)
    belief = Belief(*(np.float32(each) for each in (precision, [2], [0.5], [pull])))
    noise, firsts = Noise(design), design.relations[0].cells[:, 0]
    noise.precisions, noise.steadiness = np.array([2.0, 0.5]), np.linspace(0.5, 2, 4)
    precisions = [2 * noise.steadiness[firsts - 1], 0.5]
    expected = closed_form(
        design, form, table, row, precisions, 2 * precision + 0.5 * np.eye(form.size), pull
    )
    solver, states = RowSolver(design, block, 1), []
    for _ in range(draws):
        solver.solve(table, form, np.int32([1]), lambda _: belief, noise.roots(design), random, keep)
        states.append(table[row, : form.size].copy())
    return states, *expected


@pytest.mark.parametrize("dim", [0, 5, 6, 30, 37])
def test_the_kernel_scores_as_the_served_chain_does(dim):
    design, form, table = tiny(dim)
    for number, relation in enumerate(design.relations):
        expected = chain_scores(torch.from_numpy(table), form, number, relation.cells)
        assert raw_scores(table, form, number, relation.cells, 1) == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize("dim", [0, 5, 6, 20])
@pytest.mark.parametrize("columns", [((0, 1, 2), (1, 0)), ((0, 1), (0, 0)), ((0, 2, 1), (0, 0, 2))])
@pytest.mark.parametrize("block", [0, 1])
def test_a_row_moves_to_its_conditional_mean_over_all_its_relations(dim, columns, block):
    (state,), mean, _ = solve_row(*tiny(dim, columns, rows=900), block=block)
    assert state == pytest.approx(mean, abs=2e-3, rel=2e-3)


@pytest.mark.parametrize("keep", [0.0, -0.6])
def test_a_row_is_drawn_from_its_conditional(keep):
    assert_gaussian(*solve_row(*tiny(3, rows=20), DRAWS, np.random.default_rng(0), keep))


def test_a_population_is_drawn_from_the_normal_wishart_posterior():
    random, variances = np.random.default_rng(0), np.array([0.5, 2.0])
    vectors = random.multivariate_normal([1, -2], COVARIANCE, 8).astype(np.float32)
    count, mean, precision = len(vectors), vectors.mean(0), Precision(variances)
    means, values = zip(
        *((precision.draw_with_mean(vectors, random), precision.value) for _ in range(DRAWS)), strict=True
    )
    scatter = np.diag(2 * variances) + (count - 1) * np.cov(vectors.T)
    scatter += MEAN_ROWS * count / (MEAN_ROWS + count) * np.outer(mean, mean)
    degrees, scale = 2 + count, np.linalg.inv(scatter)
    assert np.mean(values, 0) == pytest.approx(degrees * scale, abs=0.03)
    assert np.var(values, 0) == pytest.approx(
        degrees * (scale**2 + np.outer(*[np.diag(scale)] * 2)), rel=0.12
    )
    assert_gaussian(means, count * mean / (MEAN_ROWS + count), scatter / (degrees - 3) / (MEAN_ROWS + count))


def test_time_steps_have_the_random_walks_conditionals():
    walk, steps = Walk(np.array([0.5, 0.25])), np.int32([1, 2, 3, 6, 7])
    walk.observe(steps, [])
    walk.origin = np.float32([1, -1])
    path = np.random.default_rng(0).normal(size=(8, 2)).astype(np.float32)
    belief = walk.belief(path, steps)
    sums = [walk.origin + path[2], path[1] + path[3], path[2] + path[6], path[3] + path[7], path[6]]
    assert belief.scale == pytest.approx([2, 2, 2, 2, 1])
    assert belief.pull == pytest.approx(np.array(sums) * [2, 4], abs=1e-6)
    assert [phase.tolist() for phase in walk.phases] == [[1, 3, 7], [2, 6]]


def test_the_walks_precision_comes_from_the_differences():
    random, walk, values = np.random.default_rng(0), Walk(np.ones(2)), []
    path = random.multivariate_normal([0, 0], COVARIANCE, 30).cumsum(0).astype(np.float32)
    walk.observe(np.arange(30, dtype=np.int32), [])
    for _ in range(1000):
        walk.update(path, random, 0.0)
        values.append(walk.precision.value)
    differences = np.diff(path, axis=0)
    scatter = (
        2 * np.eye(2) + differences.T @ differences + MEAN_ROWS / (1 + MEAN_ROWS) * np.outer(path[0], path[0])
    )
    assert np.mean(values, 0) == pytest.approx((2 + 30) * np.linalg.inv(scatter), abs=0.03)


@pytest.mark.parametrize("keep", [0.0, -0.6])
def test_effects_are_drawn_from_the_ridge_posterior(keep):
    random = np.random.default_rng(0)
    features, vectors = (random.normal(size=(12, width)).astype(np.float32) for width in (3, 2))
    effects, precision = Effects(3, np.array([0.2, 1.0])), np.linalg.inv(COVARIANCE)
    effects.precision.draw = lambda *_: None  # held fixed, since it is conditioned on
    effects.observe(sparse.csc_array(features))
    residuals, draws = vectors, []
    for _ in range(DRAWS):
        residuals = update_effects([effects], residuals, precision, random, keep)
        draws.append(effects.vectors.flatten())
    covariance = np.linalg.inv(
        np.kron(features.T @ features, precision) + np.kron(np.eye(3), np.diag([5, 1]))
    )
    assert_gaussian(draws, covariance @ (features.T @ vectors @ precision).ravel(), covariance)
    assert residuals == pytest.approx(vectors - features @ effects.vectors, abs=1e-2)


def test_features_set_the_prior_mean():
    ids, features = np.arange(200, dtype=np.int32), np.eye(2, dtype=np.float32).repeat(100, 0)
    vectors = features @ np.float32([[1, 2], [3, -2]])
    population = Population(np.full(2, 0.1), [Effects(2, np.ones(2))])
    population.observe(ids, [sparse.csc_array(features)])
    for _ in range(5):
        population.update(vectors, None, 0.0)
    assert population.belief(vectors, ids).pull * 0.1 == pytest.approx(vectors, abs=0.02)


def test_each_relations_noise_is_drawn_from_its_gamma_posterior():
    design, form, _ = tiny(3, rows=15)
    sampler, draws = Sampler(design, form, np.random.default_rng(0)), []
    for _ in range(DRAWS):
        sampler.noise.steadiness[:] = 1
        sampler.update_noise()
        draws.append(sampler.noise.precisions)
    for number, (relation, drawn) in enumerate(zip(design.relations, np.transpose(draws), strict=True)):
        errors = (
            chain_scores(torch.from_numpy(sampler.table), form, number, relation.cells).numpy()
            - relation.target
        )
        shape, rate = 1 + len(errors) / 2, 1 + relation.weight @ errors**2 / 2
        assert (drawn.mean(), drawn.var()) == pytest.approx((shape / rate, shape / rate**2), rel=0.08)


def test_steadiness_has_the_posterior_that_a_grid_gives():
    design, _, _ = tiny(3, columns=[(0, 1)], rows=40, ids=2)
    owners = design.relations[0].cells[:, 0] - 1
    squares, counts, random = np.float32([0.2, 3.0])[owners], np.bincount(owners), np.random.default_rng(0)
    noise, draws = Noise(design), []
    for _ in range(3 * DRAWS):
        noise.draw(design, [squares], counts, random)
        draws.append(noise.steadiness)
    # The axes are the id, ν, the relation's precision and the steadiness.
    half, alpha, tau = (
        DEGREES[:, None, None] / 2,
        np.linspace(0.02, 5, 250)[:, None],
        np.linspace(0.01, 6, 600),
    )
    count, total = counts[:, None, None, None], np.bincount(owners, squares)[:, None, None, None]
    own = (
        stats.gamma.pdf(tau, half, scale=1 / half)
        * (alpha * tau) ** (count / 2)
        * np.exp(-alpha * tau * total / 2)
    )
    joint = own.sum(3).prod(0) * np.exp(-alpha.T)
    means = (own * tau).sum(3) / own.sum(3)
    assert np.mean(draws, 0) == pytest.approx((means * joint).sum((1, 2)) / joint.sum(), rel=0.03)
