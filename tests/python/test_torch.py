"""Kernels on PyTorch's tensors, and gizgpu.torch. Those for streams and graphs need a GPU."""

import pathlib
import runpy

import pytest

import gizgpu
from gizgpu import Array, lang

torch = pytest.importorskip("torch")
pytest.importorskip("gizgpu.torch")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="PyTorch has no GPU")
EXAMPLE = runpy.run_path(str(pathlib.Path(__file__).parents[2] / "examples/python/swish_in_torch.py"))
swish = EXAMPLE["swish"]


@gizgpu.kernel(blocks=lambda n: -(-n // 256))
def add_to(k, y: lang.Output, x: lang.Input, n, times: lang.Constant[int] = 1, bias: lang.Input | None = None):
    i = k.global_index()
    with k.when(i < n):
        y[i] += times * x[i] + (0 if bias is None else bias[0])


add_in_place = gizgpu.torch.kernel_op("test::add_to", add_to, {"n": lambda x: x.numel()})


def chain(x: Array, w: Array, scale: float = 0.5) -> Array:
    return gizgpu.tanh(x @ w) * scale


def chain_backward(gradient, x, w, scale, result):
    inner = gradient * (scale - result * result / scale)
    return inner @ w.T, x.T @ inner


def views(x: Array) -> tuple[Array, Array]:
    return x, x.T


chain_op = gizgpu.torch.function_op("test::chain", chain, lambda x, w: x.new_empty(len(x), w.shape[1]), backward=chain_backward)
views_op = gizgpu.torch.function_op("test::views", views, lambda x: (x, x.T))


def both(x, w):
    return chain_op(swish(x + 1, 1.5), w) * 2


def both_in_torch(x, w):
    return torch.tanh((x + 1) * torch.sigmoid(1.5 * (x + 1)) @ w)


def normal(*shape, **options):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(DEVICE).requires_grad_(**options)


def plain(*shape):
    return normal(*shape, requires_grad=False)


def test_a_kernel_takes_tensors_as_they_are():
    y, x = torch.zeros(6, device=DEVICE), normal(8)
    add_to(y, x[2:], 6, 2)
    torch.testing.assert_close(y, 2 * x[2:])
    # The same address, with another dtype and size.
    whole = y.view(torch.int32)[:3].fill_(1)
    add_to(whole, whole, 3)
    assert whole.tolist() == [2, 2, 2]
    with pytest.raises(gizgpu.UsageError, match="`x` is a strided view"):
        add_to(y, x[::2], 4)


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        (swish, lambda: (normal(3, 5).T, 1.5)),
        (add_in_place, lambda: (plain(7), plain(8)[1:])),
        (add_in_place, lambda: (plain(7), plain(7), 3, plain(1))),
        (chain_op, lambda: (normal(4, 3).T, normal(4, 2))),
        (views_op, lambda: (plain(2, 3),)),
    ],
)
def test_opcheck(operator, arguments):
    torch.library.opcheck(operator, arguments())


def test_results_have_memory_of_their_own():
    x = plain(2, 3)
    same, turned = views_op(x)
    expected = x.clone()
    x.zero_()
    assert torch.equal(same, expected) and torch.equal(turned, expected.T)


def test_a_function_cannot_write_or_keep_its_arguments():
    kept = []

    def overwrite(x: Array) -> Array:
        kept.append(x)
        x += 1
        return x

    with pytest.raises(gizgpu.UsageError, match="read-only"):
        gizgpu.torch.function_op("test::overwrite", overwrite, lambda x: x)(plain(3))
    with pytest.raises(gizgpu.UsageError):
        kept[0] + 1


def test_a_parameter_with_no_type_is_refused():
    with pytest.raises(TypeError, match="the type of `n`"):
        gizgpu.torch.kernel_op("test::untyped", add_to)


@pytest.mark.parametrize("backend", [None, "aot_eager", pytest.param("inductor", marks=needs_gpu)])
def test_values_and_gradients(backend):
    function = both if backend is None else torch.compile(both, backend=backend, fullgraph=True, dynamic=True)
    for rows in (5, 9):
        inputs = normal(rows, 4), normal(4, 3)
        ours, expected = function(*inputs), both_in_torch(*inputs)
        torch.testing.assert_close(ours, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, expected)))


@needs_gpu
def test_work_goes_to_the_current_stream_with_no_wait():
    x, w, side = plain(64, 32), plain(32, 8), torch.cuda.Stream()
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        both(late, w)  # It compiles, and takes memory from the driver.
        side.synchronize()
        torch.cuda._sleep(1_000_000_000)
        late.copy_(x)
        y = both(late, w)
        assert not side.query()
    side.synchronize()
    torch.testing.assert_close(y, both_in_torch(x, w), atol=1e-4, rtol=1e-4)


@needs_gpu
@pytest.mark.parametrize("is_warm", [True, False])
def test_a_cuda_graph_replays_them(is_warm):
    x, w, count = plain(64 if is_warm else 700, 32), plain(32, 8 if is_warm else 200), torch.zeros(4, device=DEVICE)
    if is_warm:
        both(x, w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = both(x, w)
        add_to(count, torch.ones_like(count), 4, 1 if is_warm else 7)
    for replays in (1, 2):
        x += 0.25
        both(x * 3, w)  # Other work must not take the graph's memory.
        graph.replay()
        torch.testing.assert_close(y, both_in_torch(x, w), atol=1e-4, rtol=1e-4)
        assert count.tolist() == [replays * (1 if is_warm else 7)] * 4


@needs_gpu
@torch.no_grad()
def test_the_graphs_of_torch_compile():
    function, w = torch.compile(both, mode="reduce-overhead", fullgraph=True, dynamic=False), plain(32, 8)
    for step in range(4):
        x = plain(64, 32) + step
        torch.testing.assert_close(function(x, w), both_in_torch(x, w), atol=1e-4, rtol=1e-4)
