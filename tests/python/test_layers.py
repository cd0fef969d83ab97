"""Each keyword of the layers and the files reaches its option. The C++ tests hold the kernels to their references."""

import struct

import numpy as np
import pytest

import gizgpu
from gizgpu import asarray, float8_e4m3fn, float32, int32


def normal(*shape):
    return gizgpu.normal(shape, seed=sum(shape))


def ints(*values):
    return asarray(values, int32)


def assert_close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), rtol=1e-4, atol=1e-4, strict=True)


def test_linear():
    x, w, bias = normal(2, 32), normal(4, 32), normal(4)
    assert_close(gizgpu.linear(x, w, bias), x @ w.T + bias)
    assert gizgpu.linear(x.astype(gizgpu.bfloat16), w, dtype=float32).dtype == float32
    assert_close(gizgpu.linear(x, gizgpu.stack([-w, w]), experts=ints([1], [1]))[:, 0], x @ w.T)
    assert_close(gizgpu.einsum("mk,nk->mn", x, w), x @ w.T)


def test_packed_weights():
    x, w = normal(2, 64), normal(4, 64)
    packed, scaled = gizgpu.Quantized.from_(w, bits=8, group=32, affine=False), gizgpu.Scaled.from_(w, float8_e4m3fn, (2, 0))
    assert (packed.shape, packed.bits, packed.group, packed.affine, packed.biases) == ((4, 64), 8, 32, False, None)
    assert (scaled.shape, scaled.dtype, scaled.block, scaled.scales.size) == ((4, 64), float8_e4m3fn, (2, 0), 2)
    rebuilt = (gizgpu.Quantized(packed.shape, packed.words, packed.scales, bits=8, group=32, affine=False),
               gizgpu.Scaled(scaled.values, scaled.scales, scaled.block))
    for weight, same in zip((packed, scaled), rebuilt):
        plain = weight.dequantize()
        assert abs(plain - w).max() < 0.2
        assert_close(gizgpu.linear(x, same), x @ plain.T)
        assert_close(gizgpu.embedding(weight, ints(3)), plain[3:])
        assert_close(gizgpu.copy_of_rows(weight, 2, 4).dequantize(), plain[2:])
        assert_close(gizgpu.copy_of_columns(weight, 32, 64).dequantize(), plain[:, 32:])
    assert gizgpu.join_rows(packed, packed).shape == (8, 64)
    assert_close(gizgpu.linear(scaled, w, dtype=float32), scaled.dequantize() @ w.T)


def test_convolution():
    x, w = asarray([[[1.0], [2], [3], [4]]]), asarray([[[1.0], [10]]])
    assert gizgpu.conv(x, w, asarray([0.5]), stride=2, padding=1, dilation=3).reshape(-1).tolist() == [30.5, 2.5]
    assert gizgpu.conv_transpose(x[:, :2], w, stride=2, output_padding=1).reshape(-1).tolist() == [1, 10, 2, 20, 0]
    assert gizgpu.conv(x.reshape((1, 2, 2)), gizgpu.tile(w, (2, 1, 1)), groups=2).tolist() == [[[31, 42]]]


def test_images():
    x = asarray([[[1.0], [2], [3], [6]]])
    for got, wanted in [
        (gizgpu.max_pool(x, 2), [2, 6]), (gizgpu.max_pool(x, 2, stride=1, dilation=2), [3, 6]),
        (gizgpu.max_pool(x, 3, ceil_mode=True), [3, 6]), (gizgpu.avg_pool(x, 2, padding=1), [0.5, 2.5, 3]),
        (gizgpu.avg_pool(x, 2, padding=1, count_include_pad=False), [1, 2.5, 6]), (gizgpu.resize(x, 2), [1, 3]),
        (gizgpu.resize(x, 2, mode="nearest_exact"), [2, 6]), (gizgpu.resize(x, 2, mode="linear", align_corners=True), [1, 6]),
    ]:
        assert got.reshape(-1).tolist() == wanted
    for mode in ("constant", "edge", "reflect", "symmetric", "wrap"):
        assert_close(gizgpu.pad(x[0], [(2, 1), (0, 0)], mode=mode), np.pad(x[0], [(2, 1), (0, 0)], mode))


def test_norms():
    x, weight, bias = normal(2, 4), normal(4), normal(1, 4)[0]
    centred = x - x.mean(-1, keepdims=True)
    wanted = centred / gizgpu.sqrt(x.var(-1, keepdims=True) + 0.5) * weight + bias
    assert_close(x.layer_norm(weight, bias, eps=0.5), wanted)
    assert_close(gizgpu.group_norm(x[:, None], 1, weight, bias, eps=0.5)[:, 0], wanted)
    assert_close(gizgpu.rms_norm(centred, weight, eps=0.5) + bias, wanted)
    assert_close(x.softmax(0), x.exp() / x.exp().sum(0))
    assert_close(x.log_softmax().exp(), gizgpu.softmax(x))


def test_attention():
    q, k, v = normal(1, 1, 3, 8), normal(1, 1, 4, 8), normal(1, 1, 4, 4)
    scores, key, query = q @ k.mT, gizgpu.arange(4), gizgpu.arange(3)[:, None]

    def plain(scores, sees=key >= 0):
        return gizgpu.where(sees, scores, -gizgpu.inf).softmax() @ v

    sink, keys8, values8 = gizgpu.zeros((1, 1, 3, 1)), k.astype(float8_e4m3fn), v.astype(float8_e4m3fn)
    for keywords, wanted in [
        ({"causal": True}, plain(scores, key <= query + 1)), ({"window": 1}, plain(scores, key == query + 1)),
        ({"mask": key != 1}, plain(scores, key != 1)), ({"blocks": gizgpu.BlockMask.from_(key != 1)}, plain(scores, key != 1)),
        ({"key_lengths": ints(2)}, plain(scores, key < 2)), ({"query_lengths": ints(2)}, plain(scores) * (query < 2)),
        ({"query_offsets": ints(0, 1), "key_offsets": ints(0, 3)}, plain(scores, key < 3) * (query < 1)),
        ({"soft_cap": 2}, plain(2 * gizgpu.tanh(scores / 2))), ({"pages": ints([0])}, plain(scores)),
        ({"sinks": gizgpu.zeros(1)}, gizgpu.concat([scores, sink], -1).softmax()[..., :4] @ v),
    ]:
        assert_close(gizgpu.sdpa(q, k, v, scale=1, **keywords), wanted)
    assert_close(gizgpu.sdpa(q, keys8, values8, key_scales=asarray(0.5), value_scales=asarray(3.0)),
                 gizgpu.sdpa(q, keys8.astype(float32) / 2, values8.astype(float32) * 3))


def test_rope():
    x = asarray([1.0, 0, 1, 0, 7, 7]).reshape((1, 1, 1, 6))
    turned = np.float32([[[[np.cos(2), np.sin(2), np.cos(1), np.sin(1), 7, 7]]]])
    options = {"positions": ints(2), "interleaved": True, "dimensions": 4}
    assert_close(gizgpu.rope(x, base=4, **options), turned)
    keys, values = gizgpu.zeros((2, 1, 3, 6)), gizgpu.zeros((2, 1, 3, 6))
    q = gizgpu.rope_into_cache(gizgpu.concat([x] * 3, 1), keys, values, frequencies=asarray([1, 0.5]), pages=ints([1]), **options)
    for got, wanted in ((q, turned), (keys[1:, :, 2:], turned), (values[1:, :, 2:], x)):
        assert_close(got, wanted)


def test_sampling():
    logits = asarray([0, 0.1, -0.1]).broadcast_to((16, 3))
    for keywords in ({"temperature": 0}, {"top_k": 1}, {"top_p": 0.1}, {"min_p": gizgpu.full(16, 0.99)}):
        assert gizgpu.sample(logits, 0, **keywords).tolist() == [1] * 16
    draws = {tuple(gizgpu.sample(logits, counter, seed=seed).tolist()) for counter, seed in ((0, 0), (1, 0), (0, 1))}
    assert len(draws) == 3 and len(set(gizgpu.sample(logits, 0, stream=5).tolist())) == 1


def test_files_of_numpy(tmp_path):
    np.savez(tmp_path / "in.npz", a=np.int16([[1, 2]]), b=np.float32(3))
    arrays = gizgpu.load_npz(tmp_path / "in.npz")
    assert [list(gizgpu.load_npz(tmp_path / "in.npz", names)) for names in ([], ["b"])] == [[], ["b"]]
    gizgpu.save_npz(tmp_path / "out.npz", arrays, compressed=True)
    gizgpu.save_npy(str(tmp_path / "a.npy"), arrays["a"].T)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["a"], np.int16([[1, 2]]), strict=True)
    assert np.load(tmp_path / "a.npy").tolist() == gizgpu.load_npy(tmp_path / "a.npy").tolist() == [[1], [2]]
    with pytest.raises(gizgpu.FileError, match="absent"):
        gizgpu.load_npy(tmp_path / "absent\udcff.npy")


def test_safetensors(tmp_path):
    w = normal(2, 64)
    packed, scaled = gizgpu.Quantized.from_(w, bits=8, group=32), gizgpu.Scaled.from_(w, float8_e4m3fn, (2, 32))
    gizgpu.save_safetensors(tmp_path / "model.safetensors", {
        "w": w, "mlx.weight": packed.words, "mlx.scales": packed.scales, "mlx.biases": packed.biases,
        "fp8.weight": scaled.values, "fp8.weight_scale": scaled.scales,
        "gptq.qweight": gizgpu.full((8, 4), 0x05050505, int32), "gptq.qzeros": gizgpu.full((1, 1), 0x02020202, int32),
        "gptq.scales": gizgpu.ones((1, 4), gizgpu.float16),
        "awq.qweight": gizgpu.full((32, 1), 0x55555555, int32), "awq.qzeros": gizgpu.full((1, 1), 0x11111111, int32),
        "awq.scales": gizgpu.ones((1, 8), gizgpu.float16),
    }, {"by": "me"})
    model = gizgpu.SafeTensors(tmp_path)
    assert (model.metadata(), model.info("w").shape, model.info("w").nbytes) == ({"by": "me"}, (2, 64), 512)
    assert (list(model.load()), model.load([])) == (model.names(), {})
    part = gizgpu.empty((1, 8))
    model.load_into(part, "w", (1, 4))
    assert_close(part, model.load(["w"])["w"][1:, 4:12])
    assert_close(gizgpu.load_mlx(model, "mlx", bits=8, group=32).dequantize(), packed.dequantize())
    assert_close(gizgpu.load_fp8(model, "fp8", block=(2, 32)).dequantize(), scaled.dequantize())
    assert gizgpu.load_gptq(model, "gptq", bits=8, group=32, v2=True).dequantize().tolist() == [[3] * 32] * 4
    assert gizgpu.load_awq(model, "awq", group=32).dequantize().tolist() == [[4] * 32] * 8


def test_gguf(tmp_path):
    def text(data):
        return struct.pack("<Q", len(data)) + data

    header = b"GGUF" + struct.pack("<IQQ", 3, 2, 3) + text(b"count") + struct.pack("<II", 4, 7)
    header += text(b"tokens") + struct.pack("<IIQ", 9, 8, 2) + text("é".encode()) + text(b"\xff")
    header += text(b"scores") + struct.pack("<IIQf", 9, 6, 1, 0.5)
    header += text(b"plain") + struct.pack("<IQIQ", 1, 8, 0, 0) + text(b"packed") + struct.pack("<IQQIQ", 2, 32, 1, 8, 32)
    data = struct.pack("<8fe32b", *range(8), 2, *range(32))
    (tmp_path / "model.gguf").write_bytes(header + bytes(-len(header) % 32) + data)
    model = gizgpu.Gguf(tmp_path / "model.gguf")
    assert model.metadata() == {"count": 7, "tokens": ["é", "\udcff"], "scores": np.float32([0.5])}
    assert (model.names(), model.info("packed").type) == (["packed", "plain"], "Q8_0")
    assert model.array("plain").tolist() == list(range(8))
    assert model.quantized("packed").dequantize().tolist() == [list(range(0, 64, 2))]


@pytest.mark.parametrize("dtype", [gizgpu.uint8, gizgpu.int64, gizgpu.uint64])
def test_ids_of_any_integer_dtype_pick_packed_rows_and_experts(gpu, dtype):
    table, experts = gizgpu.Quantized.from_(gizgpu.normal((4, 64), seed=1)), gizgpu.normal((4, 2, 64), seed=2)
    usual = gizgpu.asarray([[3], [0]], gizgpu.int32)
    ids, x = usual.astype(dtype), gizgpu.normal((2, 64), seed=3)
    assert gizgpu.embedding(table, ids).tolist() == gizgpu.embedding(table, usual).tolist()
    assert gizgpu.linear(x, experts, experts=ids).tolist() == gizgpu.linear(x, experts, experts=usual).tolist()
    if dtype.itemsize == 8:
        with pytest.raises(gizgpu.FaultError):
            gizgpu.embedding(table, ids + (1 << 32)).tolist()
