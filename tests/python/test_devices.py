"""Devices, errors, recordings, queues, groups, and living in a Python process."""

import copy
import gc
import os
import pickle
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gizgpu


def test_opening(gpu, tmp_path):
    assert gizgpu.open("cpu") is None and "cpu" in gizgpu.unavailable_reason("cpu")
    assert gizgpu.open_or_cpu() == gpu and len({gpu, gizgpu.open_or_cpu()}) == 1
    assert gpu in gizgpu.__array_namespace_info__().devices()
    with pytest.raises(gizgpu.UnavailableError, match="absent"):
        gizgpu.open("hip", plugin={"hip.library": str(tmp_path / "absent")})
    with pytest.raises(gizgpu.UsageError, match="abacus"):
        gizgpu.zeros(1, device="abacus")
    gizgpu.set_default_device("check:sm_80")
    try:
        assert gizgpu.zeros(1).device.arch == "sm_80"
    finally:
        gizgpu.set_default_device(gpu)


@pytest.mark.parametrize("mode", ["exact", "tf32", "batch_invariant"])
def test_modes(mode, gpu):
    for on in (True, False):
        getattr(gpu, f"set_{mode}")(on)
        assert getattr(gpu, mode) is on


def test_running_out_of_memory_collects_cycles_first():
    gpu, size = gizgpu.open("check:sm_75"), 8 << 20
    gpu.set_memory_limit(size + size // 2)
    gc.disable()
    try:
        cycle = [gizgpu.empty(size, gizgpu.uint8, device=gpu)]
        cycle.append(cycle)
        with pytest.raises(MemoryError) as raised:
            gizgpu.empty(size, gizgpu.uint8, device=gpu)
        del cycle
        assert gizgpu.empty(size, gizgpu.uint8, device=gpu).nbytes == gpu.peak() == size
    finally:
        gc.enable()
        gpu.set_memory_limit(-1)
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, gizgpu.OutOfMemoryError) and error.room < error.requested == size
    gpu.trim()
    assert (gpu.used(), gpu.taken()) == (0, 0) and 0 < gpu.memory().free <= gpu.memory().total


def test_a_fault_comes_once_with_the_result(gpu):
    picked = gizgpu.arange(3)[gizgpu.asarray([5])]
    with pytest.raises(gizgpu.FaultError, match="index"):
        picked.tolist()
    gpu.sync()


def test_a_replay_fills_the_result_again(gpu):
    count = gizgpu.zeros(2)

    def step():
        count[...] += 1
        assert repr(count) == "Array(..., dtype=float32)"
        return count * 10

    recording = gpu.record(step)
    gpu.replay(recording)
    assert recording.result.tolist() == [20, 20]
    gpu.release(recording)
    with pytest.raises(gizgpu.UsageError, match="released"):
        gpu.replay(recording)


def test_what_a_replay_could_not_repeat_is_refused(gpu):
    state = {"count": gizgpu.zeros(2)}
    with pytest.raises(gizgpu.UsageError, match="p = p \\+ 1"):
        gpu.record(lambda: state.update(count=state["count"] + 1))
    x = gizgpu.ones(1)
    for waits in (x.item, x.to_numpy, gpu.sync, gpu.queue().sync, lambda: gizgpu.nonzero(x)):
        with pytest.raises(gizgpu.UsageError, match="recording"):
            gpu.record(waits)
    with pytest.raises(ZeroDivisionError):
        gpu.record(lambda: (x.assign(x + 1), 1 / 0))
    assert x.item() == 1


def test_a_replaced_array_is_seen_though_it_lives_on_and_is_put_back(gpu):
    first, second = gizgpu.full(2, 5.0), gizgpu.zeros(2)
    a, b, model, states = first, second, types.SimpleNamespace(state=(first, second)), [first]

    def rebinds():
        nonlocal a
        a = a + 1

    def swaps():
        nonlocal a, b
        b[...] = a + 1
        a, b = b, a

    def replaces_a_pair():
        model.state = model.state[0] + 1, model.state[1]

    def replaces_an_item():
        states[0] = states[0] * 2

    for work in (rebinds, swaps, replaces_a_pair, replaces_an_item):
        with pytest.raises(gizgpu.UsageError, match="replaces it"):
            gpu.record(work)
        assert a is model.state[0] is states[0] is first and b is second
    with pytest.raises(ZeroDivisionError):
        gpu.record(lambda: (rebinds(), 1 / 0))
    assert (a.tolist(), b.tolist()) == ([5, 5], [0, 0])

    def gives_results():
        nonlocal b
        b = a * 2
        states.append(b)

    recording = gpu.record(gives_results)
    a += 1
    gpu.replay(recording)
    assert b.tolist() == states[1].tolist() == [12, 12]


def test_arrays_and_devices_are_pickled(gpu):
    x = gizgpu.arange(6.0).reshape(2, 3).T
    held = {"device": gpu, "x": x.astype(gizgpu.bfloat16), "scaled": gizgpu.Scaled.from_(x, gizgpu.float8_e4m3fn)}
    for again in (pickle.loads(pickle.dumps(held)), copy.deepcopy(held)):
        assert again["device"] == again["x"].device == gpu
        assert (again["x"].dtype, again["x"].tolist()) == (gizgpu.bfloat16, x.tolist())
        assert again["scaled"].dequantize().tolist() == held["scaled"].dequantize().tolist()


def test_queues_and_events(gpu):
    side, x = gpu.new_queue(), gizgpu.ones(4)
    start = side.timed_event()
    block = gizgpu.OnQueue(side)
    with block as queue:
        assert gpu.queue().stream == queue.stream == side.stream
        y = x + 1
        with pytest.raises(gizgpu.UsageError, match="has not entered"):
            ThreadPoolExecutor().submit(block.__exit__, None, None, None).result()
    end = side.timed_event()
    gpu.queue().wait_for(end)
    assert (y * 2).tolist() == [4] * 4
    side.sync()
    assert end.ready() and end.nanoseconds_since(start) > 0


def test_the_profile_and_the_counts(gpu):
    x = gizgpu.ones(4)
    before = gpu.stats()
    gpu.start_profile()
    -(-x).tolist()[0], -x
    (negations,) = gpu.profile()
    after = gpu.stats()
    assert (negations.launches, after.launches - before.launches, after.downloads - before.downloads) == (2, 2, 1)
    assert negations.ns > 0


def test_a_group_of_one():
    group, x = gizgpu.Group.join(), gizgpu.arange(2)
    assert (group.rank, group.size) == (0, 1)
    for result in (group.all_reduce(x, "max"), group.reduce_scatter(x), group.all_gather(x), group.all_to_all(x),
                   group.broadcast(x, 0)):
        assert result.tolist() == [0, 1]
    group.barrier()
    with pytest.raises(gizgpu.UsageError, match="sum, max, min"):
        group.all_reduce(x, "mean")


def test_threads_share_a_device(cpu):
    start = threading.Barrier(4)

    def count(step):
        start.wait()
        total = gizgpu.zeros(64, gizgpu.int64, device=cpu)
        for _ in range(100):
            total = total + gizgpu.from_dlpack(np.full(64, step))
        return set(total.tolist())

    assert list(ThreadPoolExecutor(4).map(count, range(4))) == [{0}, {100}, {200}, {300}]


def test_ctrl_c_ends_a_wait_and_other_threads_run_in_it(run_python):
    printed = run_python("""
        import os, signal, threading, gizgpu, numpy  # An import must not be what is interrupted.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gpu, x, one = gizgpu.default_device(), gizgpu.ones(1 << 24), gizgpu.ones(1)
        assert one.item() == 1
        for _ in range(400):
            x **= 1.5
        end = gpu.queue().event()
        for wait in (gpu.sync, gpu.queue().sync, end.wait, one.item, one.to_numpy):
            try:
                threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
                wait()
            except KeyboardInterrupt:
                print(end.ready(), end=" ", flush=True)
        os._exit(0)
        """, GIZLANG_DEVICE="cpu", GIZLANG_CPU_THREADS="1")
    assert printed == "False " * 5


def test_python_exits_cleanly_with_all_kinds_of_things_alive(run_python):
    printed = run_python("""
        import atexit, threading
        atexit.register(lambda: print((gizgpu.ones(1) + borrowed).item()))
        import gizgpu, numpy
        gpu = gizgpu.default_device()
        borrowed, lent = gizgpu.from_dlpack(numpy.ones(1, "f")), numpy.from_dlpack(gizgpu.ones(1))
        cycle = [gpu.record(lambda: borrowed + borrowed), borrowed.to_numpy_async(), borrowed.__dlpack__()]
        cycle.append(cycle)
        gizgpu.OnQueue(gpu.new_queue()).__enter__()

        def work(started):
            while True:
                gpu.record(lambda: borrowed + borrowed).result.item()
                started.set()

        for started in (threading.Event(), threading.Event()):
            threading.Thread(target=work, args=[started], daemon=True).start()
            started.wait()
        """, GIZLANG_DEVICE="cpu")
    assert printed == "2.0\n"


def test_importing_opens_nothing_and_leaves_numpy_for_later(run_python):
    assert run_python("import sys, gizgpu; print('numpy' in sys.modules)", GIZLANG_DEVICE="abacus") == "False\n"


@gizgpu.fuse
def halve(x):
    return x / 2


@gizgpu.kernel
def store_one(k, y: gizgpu.lang.Output):
    y[0] = 1


def test_a_model_is_pickled_with_its_packed_weights_and_functions():
    weight = gizgpu.Quantized.from_(gizgpu.normal((4, 64), seed=1), bits=8, group=32)
    loaded, *functions = pickle.loads(pickle.dumps((weight, gizgpu.silu, halve, store_one)))
    assert loaded.dequantize().tolist() == weight.dequantize().tolist()
    assert functions == [gizgpu.silu, halve, store_one]


def test_a_recording_cannot_replace_an_array_of_a_class(gpu):
    class Counter:
        count = gizgpu.zeros(1)

        def step(self):
            self.count = self.count + 1

    counter = Counter()
    with pytest.raises(gizgpu.UsageError, match="`count`"):
        gpu.record(counter.step)
    assert counter.count.item() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds the address space")
def test_the_cpu_device_keeps_to_a_cap_on_address_space():
    program = """if True:
        import resource, gizgpu
        cpu = gizgpu.open_or_cpu("cpu")
        x = gizgpu.ones(4, device=cpu)
        cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (600 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        assert not cpu.fits(1 << 30)
        gizgpu.empty((cpu.room() - (32 << 20)) // 4, device=cpu)
        assert (x * 3).sum().item() == 12
    """
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"GIZLANG_CACHE": "off"}, check=True)
