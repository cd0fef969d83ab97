"""Sharing memory with other libraries."""

import gc
import weakref

import numpy as np
import pytest

import gizgpu


class BeforeVersionOne:
    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def test_numpy_sees_our_work_and_writes_our_memory(cpu):
    x = gizgpu.arange(6, device=cpu).reshape((2, 3))
    view = np.from_dlpack(x.T)
    assert view.tolist() == [[0, 3], [1, 4], [2, 5]]
    view[0, 1] = 9
    assert x[1, 0].item() == 9
    np.from_dlpack(x, copy=True)[...] = 0
    assert x[1, 0].item() == 9


@pytest.mark.parametrize("wrap", [lambda array: array, BeforeVersionOne])
def test_a_borrowed_array_lives_until_our_last_use(wrap, cpu):
    host = np.zeros((2, 4), np.float32)
    x = gizgpu.from_dlpack(wrap(host[:, ::2]))
    x += 1
    cpu.sync()
    assert host.tolist() == [[1, 0, 1, 0]] * 2
    alive = weakref.ref(host)
    del host
    assert alive() is not None
    del x
    cpu.sync()
    assert alive() is None


@pytest.mark.parametrize("keywords", [{}, {"max_version": (1, 0)}])
def test_a_capsule_that_nobody_takes_frees_its_array(keywords, cpu):
    gc.collect()
    before = cpu.used()
    capsule = gizgpu.empty(100, device=cpu).__dlpack__(**keywords)
    assert cpu.used() == before + 400
    del capsule
    assert cpu.used() == before


def test_a_read_only_array_stays_so():
    host = np.zeros(2)
    host.flags.writeable = False
    x = gizgpu.from_dlpack(host)
    with pytest.raises(gizgpu.UsageError, match="read-only"):
        x += 1
    assert not np.from_dlpack(x).flags.writeable


def test_another_device_takes_a_copy():
    x = gizgpu.from_dlpack(np.ones(2), device="check")
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 1]
    for refused in (lambda: np.from_dlpack(x), lambda: np.from_dlpack(x, device="cpu", copy=False),
                    lambda: gizgpu.from_dlpack(np.ones(2), device="check", copy=False)):
        with pytest.raises(BufferError):
            refused()


def test_what_cannot_be_shared_is_refused_and_let_go():
    host = np.ones(2, np.complex64)
    alive = weakref.ref(host)
    with pytest.raises(BufferError, match="no DType"):
        gizgpu.from_dlpack(host)
    del host
    assert alive() is None
    with pytest.raises(BufferError, match="no streams"):
        gizgpu.empty(1, device="cpu").__dlpack__(stream=5, max_version=(1, 0))
    with pytest.raises(TypeError, match="no __dlpack__"):
        gizgpu.from_dlpack([1])


@pytest.fixture(params=["torch", "cupy"])
def peer(request, gpu):
    """The library, a stream of its own, and a function that keeps its current stream busy."""
    if gpu.kind != "cuda":
        pytest.skip("needs GIZLANG_DEVICE=cuda")
    library = pytest.importorskip(request.param)
    if request.param == "torch":
        return library, library.cuda.stream(library.cuda.Stream()), lambda: library.cuda._sleep(100_000_000)
    spin = library.RawKernel('extern "C" __global__ void spin() { for (auto t = clock64(); clock64() - t < 100000000;); }', "spin")
    return library, library.cuda.Stream(non_blocking=True), lambda: spin((1,), (1,), ())


def test_streams_wait_for_each_other(peer):
    library, stream, stay_busy = peer
    square = gizgpu.ones((4096, 4096))
    for round_ in range(3):  # The first compiles, which would hide a missing wait.
        with stream:
            theirs = library.from_dlpack((square @ square @ square)[0] + 2 * round_)
            assert float(theirs.min()) == float(theirs.max()) == 4096**2 + 2 * round_
            stay_busy()
            theirs *= 0
            assert gizgpu.from_dlpack(theirs).max().item() == 0


def test_work_on_memory_that_the_host_shares_has_ended_when_its_call_returns():
    host = np.zeros(1 << 22, np.float32)
    borrowed, own = gizgpu.from_dlpack(host), gizgpu.zeros(host.shape, device="cpu")
    lent = np.from_dlpack(own)
    recording = own.device.record(lambda: own.__iadd__(1))
    for step in range(1, 9):
        doubled = borrowed * 2
        host[-1] += 1
        assert doubled[-1].item() == 2 * (step - 1)
        own += 1
        assert lent[-1] == 2 * step
        own.device.replay(recording)
        assert lent[-1] == 2 * step + 1


def test_numpys_functions_work_on_copies_that_they_cannot_write():
    x = gizgpu.asarray([[1.0, 2.0], [3.0, 6.0]])
    assert (np.sum(x), np.mean(x, axis=0).tolist(), np.concatenate([x, x]).shape) == (12, [2, 4], (4, 2))
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x, 0.0)
    with pytest.raises(TypeError, match=r"gizgpu\.float32"):
        gizgpu.asarray([1], np.float32)
