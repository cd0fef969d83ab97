"""Another library's tensors in its own stream and graphs: DLPack's C exchange API, on the stand-in CUDA driver."""

import ctypes
import os
import pathlib
import types
from ctypes import POINTER, byref, c_int32, c_int64, c_void_p

import pytest

import gizgpu
from gizgpu import lang

CUDA, FLOAT32 = 2, (2, 32, 1, 0)
DRIVER = pathlib.Path(os.environ.get("GIZGPU_BUILD", "")) / "lib/stand_in_cuda/libstand_in_cuda.so"
pytestmark = pytest.mark.skipif(not DRIVER.exists(), reason="GIZGPU_BUILD has no stand-in for the CUDA driver")
library = types.SimpleNamespace(stream=None, adopted=[])


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    ]


class Managed(ctypes.Structure):
    _fields_ = [("head", c_void_p * 2), ("deleter", ctypes.CFUNCTYPE(None, c_void_p)), ("flags", c_int64), ("tensor", DLTensor)]


@ctypes.PYFUNCTYPE(c_int32, ctypes.py_object, POINTER(DLTensor))
def view(tensor, out):
    out[0] = DLTensor(tensor.address, (CUDA, 0), 1, FLOAT32, tensor.shape)
    return 0


@ctypes.PYFUNCTYPE(c_int32, c_int32, c_int32, POINTER(c_void_p))
def current_stream(kind, index, out):
    out[0] = library.stream
    return 0


@ctypes.PYFUNCTYPE(c_int32, POINTER(Managed), POINTER(c_void_p))
def adopt(managed, out):
    library.adopted.append(managed)
    tensor = Tensor(managed[0].tensor.data, managed[0].tensor.shape[0])
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(tensor))
    out[0] = id(tensor)
    return 0


VERSION_1_3 = 3 << 32 | 1
TABLE = (c_void_p * 7)(VERSION_1_3, 0, 0, 0, *[ctypes.cast(function, c_void_p) for function in (adopt, view, current_stream)])
CAPSULE_NAME = b"dlpack_exchange_api"
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


class Tensor:
    __dlpack_c_exchange_api__ = new_capsule(TABLE, CAPSULE_NAME, None)

    def __init__(self, address, count):
        self.address, self.shape = address, (c_int64 * 1)(count)


@pytest.fixture(scope="module")
def cuda():
    gpu = gizgpu.open("cuda:0", plugin={"cuda.library": str(DRIVER)})
    gizgpu.zeros(1, device=gpu)  # It makes the context current.
    return gpu


@pytest.fixture
def call(cuda):
    def call(name, *arguments):
        assert getattr(ctypes.CDLL(str(DRIVER)), name)(*arguments) == 0, name

    library.stream = c_void_p()
    call("cuStreamCreate", byref(library.stream), 1)
    return call


@pytest.fixture
def x(call):
    address = c_void_p()
    call("cuMemAlloc_v2", byref(address), ctypes.c_size_t(1024))
    return Tensor(address.value, 256)


def fill_by(blocks):
    @gizgpu.kernel(blocks=blocks)
    def fill(k, y: lang.Output):
        y[k.thread()] = 1

    return fill


def give_back():
    for managed in library.adopted:
        managed[0].deleter(managed)
    library.adopted.clear()


def test_work_goes_to_the_librarys_stream_with_no_wait(cuda, x):
    streams, before = [], cuda.stats()
    fill = fill_by(lambda: streams.append(cuda.queue().stream) or 1)
    fill(x)
    fill(x)
    (y,) = gizgpu._core._call_with_arrays(lambda a, b: streams.append(cuda.queue().stream) or a[:7] + b, (x, 1.0))
    assert streams == [library.stream.value] * 3
    assert (y.shape[0], cuda.stats().launches - before.launches, cuda.stats().syncs) == (7, 3, before.syncs)
    give_back()


def test_a_known_address_is_checked_again_at_another_size(x):
    fill = fill_by(1)
    fill(x)
    with pytest.raises(gizgpu.UsageError, match="last byte"):
        fill(Tensor(x.address, 257))


def test_a_capture_takes_kernels_and_functions_and_its_graph_keeps_their_memory(cuda, call, x):
    cuda.sync()
    used, launches, graph, executable = cuda.used(), cuda.stats().launches, c_void_p(), c_void_p()
    call("cuStreamBeginCapture_v2", library.stream, 0)
    fill_by(1)(x)
    gizgpu._core._call_with_arrays(lambda a: gizgpu.exp(a[:, None] * a).reshape(-1), (x,))
    give_back()
    call("cuStreamEndCapture", library.stream, byref(graph))
    assert cuda.stats().launches == launches

    call("cuGraphInstantiateWithFlags", byref(executable), graph, c_int64(0))
    call("cuGraphDestroy", graph)
    cuda.trim()
    assert cuda.used() >= used + 4 * 256 * 256
    call("cuGraphLaunch", executable, library.stream)
    call("cuStreamSynchronize", library.stream)
    call("cuGraphExecDestroy", executable)
    cuda.sync()
    assert cuda.used() == used
