"""What the array API standard leaves open, and the ways to and from the host."""

import copy

import numpy as np
import pytest

import gizgpu
from gizgpu import asarray, bfloat16, float16, float32, float64, int8, int32, int64, uint8, uint64


@pytest.mark.parametrize("given, dtype", [
    (1.5, float32), ([[1, 2.5]], float32), ([], float32), ([1, 2], int64), ([True], gizgpu.bool), (range(3), int64),
    (2**63, uint64), (np.float64(0.1), float64), ([np.full(2, 0.1)], float64), (np.arange(3, dtype=">i4"), int32),
    (np.arange(6, dtype=np.float16).reshape(2, 3).T[::-1], float16), (memoryview(b"ab"), uint8),
])
def test_asarray_takes_the_hosts_data(given, dtype, gpu):
    x = asarray(given)
    assert (x.dtype, x.device, x.tolist()) == (dtype, gpu, np.asarray(given).tolist())


def test_asarray_rounds_once_and_refuses_what_it_cannot_hold():
    assert asarray(1 + 2**-8 + 2**-40, bfloat16).item() == 1 + 2**-7
    assert asarray([0.1], float64).item() == 0.1
    with pytest.raises(OverflowError):
        asarray([300], int8)
    for given in ("text", [1j], [2**70], None):
        with pytest.raises(TypeError, match="no real dtype"):
            asarray(given)


def test_copies_are_made_where_they_are_promised(cpu):
    host = np.zeros(2, np.float32)
    copied, shared = asarray(host, device=cpu), asarray(host, device=cpu, copy=False)
    host[0] = 1
    assert (copied.tolist(), shared.tolist()) == ([0, 0], [1, 0])

    x = gizgpu.zeros((2, 2))
    for own in (asarray(x, copy=True), x.astype(float32), x.reshape(4, copy=True), x.T.reshape(4), x[[0]], +x, copy.deepcopy(x)):
        own += 1
    assert x.tolist() == [[0, 0], [0, 0]]
    for view in (asarray(x), x.astype(float32, copy=False), x.reshape(4), x.T, x[...]):
        view += 1
    assert x.tolist() == [[5, 5], [5, 5]]
    for refused in (lambda: asarray([1], copy=False), lambda: asarray(x, int8, copy=False),
                    lambda: x.T.reshape(4, copy=False), lambda: np.asarray(x, copy=False)):
        with pytest.raises(ValueError, match="copy"):
            refused()


def test_a_write_that_would_be_lost_is_refused():
    x = gizgpu.arange(3)
    backwards = x[::-1]
    with pytest.raises(gizgpu.UsageError, match="negative step"):
        backwards[0] = 7


def test_mixed_kinds_are_promoted():
    bytes_, halves = asarray([1, 2], uint8), asarray([0.5, 1], float16)
    for result, dtype, values in [
        (bytes_ / 4, float32, [0.25, 0.5]), (bytes_ * 1.5, float32, [1.5, 3]), (bytes_ + halves, float16, [1.5, 3]),
        (halves + halves.astype(bfloat16), float32, [1, 2]), ((bytes_ > 1) * 300, int64, [0, 300]),
        (np.float64(2) * halves, float16, [1, 2]), (bytes_ + np.int64(1), uint8, [2, 3]), (bytes_.mean(), float32, 1.5),
        (gizgpu.sqrt(bytes_ * bytes_), float32, [1, 2]), (gizgpu.where(bytes_ > 1, 1, 0), int64, [0, 1]),
        (halves.astype(float32) * 2**70, float32, [2.0**69, 2.0**70]),
        (gizgpu.ones_like(halves, dtype=gizgpu.bool), gizgpu.bool, [True, True]),
    ]:
        assert (result.dtype, result.tolist()) == (dtype, values)


def test_operands_that_do_not_go_together_are_refused():
    x = asarray([1, 2], int8)
    with pytest.raises(TypeError, match="int8 and uint64"):
        x + asarray([1], uint64)
    with pytest.raises(TypeError, match="float32, which cannot be written in place to int8"):
        x /= 2
    with pytest.raises(gizgpu.UsageError, match="300"):
        x + 300
    for other in (np.ones(2), [1, 2]):
        with pytest.raises(TypeError, match="gizgpu.asarray"):
            _ = x == other
    with pytest.raises(TypeError, match="gizgpu.asarray"):
        np.ones(2) * x
    assert x not in (None, "text")


def test_in_place_operators_keep_the_object_and_its_views():
    x = same = asarray([[1.0, 2], [3, 4]])
    row = x[1]
    x **= 2
    x //= 2
    x @= gizgpu.eye(2) * 2
    x += asarray([1, 1], int8)
    assert x is same and row.tolist() == [9, 17]


def test_subscripts_beyond_the_standard():
    x = gizgpu.arange(6).reshape((2, 3))
    assert x[1].tolist() == [3, 4, 5]
    assert x[np.int8(1), [2, 0]].tolist() == [5, 3]
    assert x[np.array([False, True]), -(2**70):2**70].tolist() == [[3, 4, 5]]
    assert x[[]].shape == (0, 3)
    x[x > 3] += 10
    x[0] = asarray([7.0])
    x.add_at((0, [0, 0]), 1)
    assert [row.tolist() for row in x] == [[9, 7, 7], [3, 14, 15]]
    assert gizgpu.scatter_add(x[0], 0, asarray([1, 1]), 2).tolist() == [9, 11, 7]
    for key in (2, 2**70, (0, 0, 0), 1.0, "a", True, slice(0.5, 1), asarray([0.5])):
        with pytest.raises(IndexError):
            x[key]


def test_an_element_becomes_a_python_number():
    assert [type(asarray(one).item()) for one in (True, 1, 1.0)] == [bool, int, float]
    assert (int(asarray(2**64 - 1)), int(asarray(-2.5)), float(asarray(3)), bool(asarray(gizgpu.nan))) == (2**64 - 1, -2, 3, True)
    assert ("abc"[asarray(1)], f"{asarray(0.5):.2f}", f"{asarray(1)}") == ("b", "0.50", repr(asarray(1)))
    with pytest.raises(ValueError, match="one element"):
        bool(gizgpu.ones(2))
    for refused in (lambda: range(asarray(1.0)), lambda: len(asarray(1)), lambda: list(asarray(1))):
        with pytest.raises(TypeError, match="axes"):
            refused()


def test_downloads():
    x = asarray([[1.5, 2]], bfloat16)
    assert repr(x) == f"Array([[1.5, 2. ]], dtype=bfloat16, device='{x.device.kind}')"
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        np.asarray(x)
    y = x.astype(float32).T
    pending = y.to_numpy_async()
    y += 1
    np.testing.assert_array_equal(pending.get(), np.float32([[1.5], [2]]), strict=True)
    np.testing.assert_array_equal(np.asarray(y, np.float64), [[2.5], [3]], strict=True)
    assert pending.ready() and np.asarray(gizgpu.zeros((0, 2))).shape == (0, 2)


def test_arrays_move_only_when_told(gpu):
    other = gizgpu.open("check:sm_90")
    x = gizgpu.ones(2)
    assert [one.device for one in (x.on(other), x.to_device("check:sm_90"), asarray(x, int8, device=other))] == [other] * 3
    assert x.on(other).on(gpu).tolist() == [1, 1]
    with pytest.raises(gizgpu.UsageError, match="check"):
        x + x.on(other)


def test_arguments_of_the_wrong_type_or_value():
    x = gizgpu.ones((2, 2))
    for refused in (lambda: x.sum(0.0), lambda: x.sum(True), lambda: gizgpu.zeros("2"), lambda: gizgpu.zeros(2, np.float32),
                    lambda: gizgpu.add(x, None), lambda: gizgpu.concat([x, None]), lambda: gizgpu.repeat(x, 1.0)):
        with pytest.raises(TypeError):
            refused()
    for refused in (lambda: x.sum(2**40), lambda: gizgpu.zeros((1,) * 9), lambda: gizgpu.zeros(2**70), lambda: gizgpu.concat([]),
                    lambda: gizgpu.pad(x, [(0, 0)] * 2, mode="mirror")):
        with pytest.raises(gizgpu.UsageError):
            refused()


def test_numpys_everyday_forms():
    x = gizgpu.arange(6).reshape(2, 3)
    x[0], x[1, 1:] = [7, 8, 9], np.array([1.0, 2.0])
    assert x.transpose(1, 0).tolist() == [[7, 3], [8, 1], [9, 2]]
    assert (9 in x, 5 in x) == (True, False)
    with pytest.raises(gizgpu.UsageError, match=r"cast\(gizgpu.bool\)"):
        gizgpu.where(x, 1, 0)


def test_another_librarys_array_of_one_element_is_no_integer():
    class Eager(np.ndarray):
        def __index__(self):  # As PyTorch's tensors have it.
            return int(self.item())

    x = gizgpu.ones((1, 3))
    x[np.array([False]).view(Eager)] = 0
    assert x[np.array([0]).view(Eager)].tolist() == [[1, 1, 1]]


def test_printing_fetches_only_what_it_shows():
    host = np.arange(2 * 40 * 50, dtype=np.int32).reshape(2, 40, 50)
    assert np.array2string(host, separator=", ", prefix="Array(") in repr(gizgpu.asarray(host))
    assert "shape=(1000000, 1000000)" in repr(gizgpu.broadcast_to(gizgpu.ones(1), (10**6, 10**6)))


def test_a_reversed_array_cannot_be_shared():
    for share in (gizgpu.from_dlpack, gizgpu.asarray):
        with pytest.raises(BufferError, match="`copy` is False"):
            share(np.arange(4.0)[::-1], copy=False, device="cpu")


def test_a_sum_inside_einsum_may_pass_float16():
    many, small = gizgpu.full(1024, 128.0, gizgpu.float16), gizgpu.full(2, 2.0**-10, gizgpu.float16)
    assert gizgpu.einsum("i,j->j", many, small).tolist() == [128, 128]
