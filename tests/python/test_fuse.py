"""gizgpu.fuse, and the functions that other operations take."""

import os
import random

import numpy as np
import pytest

import gizgpu

X = np.linspace(-2, 2, 24, dtype=np.float32).reshape(3, 8)
SLOPE = 2.0


def launches_of(gpu, work):
    before = gpu.stats().launches
    return work(), gpu.stats().launches - before


def test_an_expression_is_one_kernel(gpu):
    @gizgpu.fuse
    def gated(x, gate):
        return gizgpu.where(x > 0, x, 0.1 * x) * gizgpu.tanh(gate) + 1

    x, gate = gizgpu.asarray(X), gizgpu.asarray(X[0])
    y, launches = launches_of(gpu, lambda: gated(x, gate))
    assert launches == 1
    np.testing.assert_allclose(np.asarray(y), np.where(X > 0, X, 0.1 * X) * np.tanh(X[0]) + 1, rtol=1e-5)


def test_reductions_several_results_and_nesting(gpu):
    centred = gizgpu.fuse(lambda x: x - gizgpu.mean(x, axis=-1, keepdims=True))

    @gizgpu.fuse
    def norm(x):
        return centred(x) * 2, gizgpu.max(x, axis=-1, keepdims=True)

    x = gizgpu.asarray(X)
    (y, peaks), launches = launches_of(gpu, lambda: norm(x))
    assert launches == 1
    np.testing.assert_allclose(np.asarray(y), 2 * (X - X.mean(-1, keepdims=True)), atol=1e-5)
    np.testing.assert_array_equal(np.asarray(peaks), X.max(-1, keepdims=True))


def test_a_changed_global_or_argument_is_seen_and_compiles_nothing(gpu, monkeypatch):
    inner = gizgpu.fuse(lambda x: x * SLOPE)
    line = gizgpu.fuse(lambda x, offset=0.0: inner(x) + offset)
    x = gizgpu.asarray(X)
    np.testing.assert_array_equal(np.asarray(line(x)), X * 2)
    compiles = gpu.stats().compiles
    monkeypatch.setitem(globals(), "SLOPE", 4.0)
    np.testing.assert_array_equal(np.asarray(line(x)), X * 4)
    np.testing.assert_array_equal(np.asarray(line(x, 3.0)), X * 4 + 3)
    np.testing.assert_array_equal(np.asarray(line(offset=5.0, x=x)), X * 4 + 5)
    assert gpu.stats().compiles == compiles


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (lambda x: x if x > 0 else -x, gizgpu.UsageError, "fuse"),
        (lambda x: x + gizgpu.ones(8), gizgpu.UsageError, "as an input"),
        (lambda x: 1.0, TypeError, "returned a float"),
        (lambda x: 1 // 0, ZeroDivisionError, "zero"),
    ],
)
def test_what_cannot_be_fused_is_refused(body, error, words):
    with pytest.raises(error, match=words):
        gizgpu.fuse(body)(gizgpu.asarray(X))


def test_another_librarys_array_is_refused():
    with pytest.raises(TypeError, match="asarray"):
        gizgpu.fuse(lambda x: x + 1)(X)


def test_attention_takes_functions_of_the_score_and_the_mask():
    q, key, value = np.random.default_rng(0).normal(size=(3, 1, 2, 10, 8)).astype(np.float32)
    slopes, documents = np.array([0.5, 0.25], np.float32), np.array([0] * 4 + [1] * 6, np.int32)

    def alibi(score, batch, head, query, key, slopes):
        return score - gizgpu.lookup(slopes, head) * abs(query - key)

    def same_document(batch, head, query, key, ids):
        return gizgpu.lookup(ids, query) == gizgpu.lookup(ids, key)

    blocks = gizgpu.BlockMask.from_((1, 1, 10, 10), same_document, with_=[gizgpu.asarray(documents)])
    y = gizgpu.sdpa(*map(gizgpu.asarray, (q, key, value)), score=alibi, score_with=[gizgpu.asarray(slopes)], blocks=blocks)

    distances = abs(np.arange(10)[:, None] - np.arange(10))
    scores = q @ key.swapaxes(-1, -2) / np.sqrt(8) - slopes[:, None, None] * distances
    weights = np.exp(scores) * (documents[:, None] == documents)
    np.testing.assert_allclose(np.asarray(y), weights / weights.sum(-1, keepdims=True) @ value, atol=1e-5)


def test_random_numbers_and_the_environment_are_not_frozen(monkeypatch):
    x, draws = gizgpu.zeros(1), np.random.default_rng(0)
    for noisy in (gizgpu.fuse(lambda a: a + random.random()), gizgpu.fuse(lambda a: a + draws.random())):
        with pytest.warns(RuntimeWarning, match="random"):
            assert noisy(x).item() != noisy(x).item()
    offset = gizgpu.fuse(lambda a: a + float(os.getenv("OFFSET")))
    for value in (1, 2):
        monkeypatch.setenv("OFFSET", str(value))
        assert offset(x).item() == value


def test_a_new_divisor_compiles_nothing(gpu):
    divisor = 3.0
    divide, x = gizgpu.fuse(lambda a: a / divisor), gizgpu.full(1, 15.0)
    assert divide(x).item() == 5
    before, divisor = gpu.stats(), 5.0
    assert divide(x).item() == 3
    assert (gpu.stats().compiles, gpu.stats().cache_hits) == (before.compiles, before.cache_hits)
