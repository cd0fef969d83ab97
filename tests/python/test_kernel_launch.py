"""A kernel's arguments, when it is traced again, and its tuning."""

import concurrent.futures
import dataclasses
import functools
import gc
import os
import types
import weakref

import numpy as np
import pytest

import gizgpu
from gizgpu import lang


@gizgpu.kernel(threads=32, blocks=lambda n, threads: -(-n // threads))
def saxpy(k, y: lang.Output, x: lang.Input, a: float, n, *, bias=None):
    i = k.global_index()
    with k.when(i < n):
        y[i] += a * x[i] + (0 if bias is None else bias[0])


@gizgpu.kernel(threads=1, blocks=1)
def store(k, y: lang.Output, function: lang.Constant, argument: lang.Constant = None):
    y[0] = function() if argument is None else function(argument)


def stored(function, argument=None):
    y = np.zeros(1, np.float32)
    store(y, function, argument)
    return y[0]


@pytest.mark.parametrize("make", [np.asarray, gizgpu.asarray, lambda x: gizgpu.asarray(x, device="cpu")])
def test_it_takes_arrays_of_any_library(make):
    y, x = make(np.ones(50, np.float32)), make(np.arange(50, dtype=np.float32))
    saxpy(y, x, 2, 50)
    saxpy[1](y, n=np.int64(3), a=1.0, x=x, bias=make(np.full(1, 10, np.float32)))
    assert np.asarray(y).tolist() == [11, 14, 17] + [1 + 2 * i for i in range(3, 50)]


def test_the_hosts_tensors_are_checked_on_the_check_device(gpu):
    if gpu.kind != "check":
        pytest.skip("the default device is not check")
    with pytest.raises(gizgpu.FaultError, match="outside"):
        saxpy(np.ones(4, np.float32), np.ones(3, np.float32), 2, 4)


def test_a_launch_is_recorded(gpu):
    y, x = gizgpu.zeros(4), gizgpu.ones(4)
    gpu.replay(gpu.record(lambda: saxpy(y, x, 2, 4)))
    assert np.asarray(y).tolist() == [4] * 4


def test_threads_launch_side_by_side():
    def count(_):
        y, x = gizgpu.zeros(4), gizgpu.ones(4)
        for _ in range(50):
            saxpy(y, x, 1, 4)
        return float(y[0])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [50] * 4


def read_only():
    x = np.zeros(8, np.float32)
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda y: saxpy(y, y, 1), TypeError, "`n` is missing"),
        (lambda y: saxpy(y, y, 1, 8, y), TypeError, "takes 4 positional"),
        (lambda y: saxpy(y, y, 1, 8, a=2), TypeError, "`a` is given twice"),
        (lambda y: saxpy(y, [1], 1, 8), TypeError, "`x` is a list"),
        (lambda y: saxpy(y, 1.0, 1, 8), TypeError, "`x` is an Input, but was given a number"),
        (lambda y: saxpy(y, y, y, 8), TypeError, "`a` is a number, but was given a tensor"),
        (lambda y: saxpy[1](y, y, 1, 2**31), ValueError, "`n` is 2147483648.*Int64"),
        (lambda y: saxpy(y, y[::2], 1, 4), ValueError, "`x` is a strided view"),
        (lambda y: saxpy(y, gizgpu.ones(8, device="check:sm_80"), 1, 8), ValueError, "`x` is on check"),
        (lambda y: saxpy(read_only(), read_only(), 1, 8), ValueError, "`y` is an Output, but .* read-only"),
        (lambda y: saxpy[1.5](y, y, 1, 8), TypeError, "workgroups are 1.5"),
        (lambda y: saxpy[-1](y, y, 1, 8), ValueError, "`blocks` is -1"),
        (lambda y: store(y, len, [1]), TypeError, "`argument` .* hashable"),
        (lambda y: gizgpu.kernel(lambda k, y: None)(y), TypeError, r"\[blocks\]"),
        (lambda y: gizgpu.kernel(lambda k, y: y[0])[1](y), ValueError, "returns nothing"),
        (lambda y: gizgpu.kernel(lambda k, y: y.store(0, 1))[1](y), ValueError, "input"),
        (lambda y: gizgpu.kernel(blocks=lambda m: m)(lambda k, y: None)(y), TypeError, "takes `m`"),
        (lambda y: gizgpu.kernel(threads=4096)(lambda k, y: None)[1](y), ValueError, "launch.py.*4096"),
    ],
)
def test_a_wrong_call_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call(gizgpu.zeros(8))


def test_vectors_refuse_a_tensor_that_starts_off_them():
    @gizgpu.kernel(threads=1, blocks=1)
    def copy(k, y: lang.Output, x):
        y.store(0, x.load_vector(0, 4))

    x = gizgpu.ones(8)
    copy(x[:4], x[4:])
    with pytest.raises(gizgpu.UsageError, match="`x` does not start at a multiple of 16 bytes"):
        copy(x[:4], x[1:])


def test_it_is_traced_once_for_each_set_of_dtypes(monkeypatch):
    @gizgpu.kernel(threads=1, blocks=1)
    def fill(k, y: lang.Output, number):
        y[0] = lang.cast(number, y.dtype) * int(np.prod([1, 2]))

    traces, trace = [], fill._trace
    monkeypatch.setattr(fill, "_trace", lambda *given: traces.append(1) or trace(*given))
    for number, dtype in [(1, np.int32), (2, np.int32), (2.5, np.float32), (3.5, np.float32), (4, np.int32)]:
        y = np.zeros(1, dtype)
        fill(y, number)
        assert y[0] == 2 * number
    assert len(traces) == 2


def test_constants_that_python_holds_equal_are_told_apart():
    def size(constant):
        return len(repr(constant))

    for constant in (1, 1.0, True, 0.0, -0.0, (1, 2), (1.0, 2), ((1,), 2), "1"):
        assert stored(size, constant) == size(constant)


SCALE = 1
SETTINGS = types.ModuleType("settings")


def scale():
    return SCALE


def test_a_changed_global_is_seen_through_helpers(monkeypatch):
    function = functools.partial(lambda offset: scale() + offset, 10)
    assert stored(function) == 11
    monkeypatch.setitem(globals(), "SCALE", 2)
    assert stored(function) == 12
    monkeypatch.setitem(globals(), "scale", lambda: 5)
    assert stored(function) == 15


def test_a_changed_closure_is_seen():
    def function():
        return number

    for number in (1, 2, 1):
        assert stored(function) == number


@dataclasses.dataclass
class Config:
    size: int = 1
    factor = 1

    @property
    def doubled(self):
        return 2 * self.size

    def __call__(self):
        return self.size


@dataclasses.dataclass(slots=True)
class Slotted:
    size: int = 1


def set_size(holder):
    holder.size = 3


@pytest.mark.parametrize(
    ("state", "read", "change"),
    [
        ([1], lambda x: x[-1], lambda x: x.append(3)),
        ({"a": [1]}, lambda x: x["a"][0], lambda x: x["a"].__setitem__(0, 3)),
        ({1}, max, lambda x: x.add(3)),
        (np.ones(2), lambda x: x[1], lambda x: x.fill(3)),
        (types.SimpleNamespace(size=1), lambda x: x.size, set_size),
        (Config(), lambda x: x.doubled // 2, set_size),
        (Config(), lambda x: x(), set_size),
        (Config(), lambda x: getattr(x, "".join("size")), set_size),
        (Config(), lambda x: x.factor, lambda x: setattr(x, "factor", 3)),
        (type("Sizes", (), {"size": 1}), lambda x: x.size, set_size),
        (Slotted(), lambda x: x.size, set_size),
        (SETTINGS, lambda x: getattr(x, "size", 1), set_size),
    ],
)
def test_a_change_inside_an_object_is_seen(state, read, change):
    def function():
        return read(state)

    assert stored(function) == stored(function) == 1
    change(state)
    assert stored(function) == 3


def test_a_changed_environment_is_seen(monkeypatch):
    def function():
        return int(os.environ.get("KERNEL_TEST_SIZE", "1"))

    assert stored(function) == 1
    monkeypatch.setenv("KERNEL_TEST_SIZE", "3")
    assert stored(function) == 3


def test_what_cannot_be_watched_is_traced_each_time():
    numbers = iter(range(9))

    def function():
        return next(numbers)

    with pytest.warns(RuntimeWarning, match="traced at every call"):
        assert [stored(function), stored(function)] == [0, 1]


def test_a_kernel_is_freed():
    unused = gizgpu.kernel(threads=1, blocks=1)(lambda k: unused and None)
    unused()
    watch, unused = weakref.ref(unused), None
    gc.collect()
    assert watch() is None


def test_tuning_runs_the_work_once_and_measures_once_for_a_class_of_sizes(cpu):
    @gizgpu.kernel(threads=lambda size: size, blocks=lambda n, size: -(-n // size), tune={"size": [1, 2, 4]})
    def increment(k, y: lang.Output, n, size: lang.Constant[int]):
        with k.when(k.global_index() < n):
            y[k.global_index()] += 1

    y, before = gizgpu.zeros(64, device=cpu), cpu.stats().tunes
    for n in (40, 40, 64):
        increment(y, n)
    increment(y, 5, size=8)
    assert cpu.stats().tunes == before + 1
    increment(y, 5)
    assert cpu.stats().tunes == before + 2
    assert np.asarray(y).tolist() == [5] * 5 + [3] * 35 + [1] * 24


def test_each_choice_can_be_forced(gpu):
    @gizgpu.kernel(threads=1, blocks=1, tune={"tens": lambda y: [10, 20], "ones": range(2)})
    def choice(k, y: lang.Output, tens: lang.Constant, ones: lang.Constant):
        y[0] = tens + ones

    y, seen = gizgpu.zeros(1), []
    try:
        for position in range(4):
            gpu.force(position)
            choice(y)
            seen.append(float(y[0]))
    finally:
        gpu.force(-1)
    assert seen == [10, 11, 20, 21]
