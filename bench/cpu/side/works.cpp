#include "bench/cpu/side/works.hpp"

#include <giz/kernel.hpp>

#include <cstring>
#include <thread>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz::bench {
namespace {

using enum DType;
using Inputs = const std::vector<Array>&;

/// Weights are repeated down their rows until they have outgrown every cache.
Array repeated(const Array& rows, const Array& times) {
  const Shape shape = rows.shape();
  return rows.broadcast_to({times.to_tensor().ints()[0], shape[0], shape[1]}).reshape({-1, shape[1]});
}

template <DType Type>
Work float_weights(Inputs in) {
  return [x = in[0].cast(Type), w = repeated(in[1].cast(Type), in[2])] { return linear(x, w); };
}

template <int Bits>
Work quantized_weights(Inputs in) {
  const Quantized once = Quantized::from(in[1].cast(bf16), {.bits = Bits});
  const Array words = repeated(once.words(), in[2]);
  const Quantized w({words.shape()[0], once.shape()[1]}, once.quantization(), words, repeated(once.scales(), in[2]),
                    repeated(once.biases().value_or(Array()), in[2]));
  return [x = in[0].cast(bf16), w] { return linear(x, w); };
}

/// The C library's search for a byte that is not there, on as many threads and in the same kind of memory.
Work plain_read(Inputs in) {
  const Array bytes = Array::full(in[0].gpu(), u8, {in[0].to_tensor().ints()[0]}, 1);
  bytes.gpu().sync();
  return [bytes] {
    const int threads = bytes.gpu().target().compute_units;
    const std::int64_t share = bytes.shape()[0] / threads;
    const auto* const first = reinterpret_cast<const std::byte*>(bytes.buffer().address());
    std::vector<std::int32_t> found(threads);
    const auto search = [&](int part) { found[part] = std::memchr(first + part * share, 0, share) != nullptr ? 1 : 0; };
    std::vector<std::thread> others;
    for (int part = 1; part < threads; ++part) others.emplace_back(search, part);
    search(0);
    for (std::thread& other : others) other.join();
    return Tensor::from_ints(found).on(bytes.gpu());
  };
}

Work fused_gelu(Inputs in) {
  return [in, fused = fuse([](Array a, Array b) { return (a * b + 1).gelu(); })] { return fused(in[0], in[1]); };
}

Work small_sum(Inputs in) {
  return [a = in[0], b = in[1], gpu = in[0].gpu()] {
    Array sum = a + b;
    gpu.sync();
    return sum;
  };
}

// The next two are kernels as one would write them for a GPU. kernels.cl has the same in OpenCL.

Work saxpy(Inputs in) {
  constexpr int threads = 256;
  const Gpu gpu = in[0].gpu();
  const Kernel kernel = gpu.compile("saxpy", [] {
    Builder k("saxpy", threads);
    const Memory x = k.input(f32), y = k.output(f32);
    const Value a = k.scalar(f32), n = k.scalar(i32), i = k.global_index();
    k.when(i < n, [&] { y.store(i, fma(a, x.load(i), y.load(i))); });
    return k.finish();
  });
  return [=, n = in[0].shape()[0]] {
    gpu.run(kernel, ceil_div(n, threads), threads, {in[0].buffer(), in[1].buffer()}, {0.5F, n});
    return in[1];
  };
}

/// Of square matrices that are whole tiles.
Work tiled_product(Inputs in) {
  constexpr int side = 16, threads = side * side;
  const Gpu gpu = in[0].gpu();
  const Kernel kernel = gpu.compile("tiled_product", [] {
    Builder k("tiled_product", threads);
    const Memory a = k.input(f32), b = k.input(f32), c = k.output(f32);
    const Memory a_tile = k.shared(f32, threads), b_tile = k.shared(f32, threads);
    const Value n = k.scalar(i32), x = k.thread() % side, y = k.thread() / side;
    const Value row = k.block() / (n / side) * side + y, column = k.block() % (n / side) * side + x;
    const Variable sum = k.variable(0.0F);
    k.loop(0, n, side, [&](const Value& first) {
      a_tile.store(y * side + x, a.load(row * n + first + x));
      b_tile.store(y * side + x, b.load((first + y) * n + column));
      k.barrier();
      k.loop(0, side, 1,
             [&](const Value& at) { sum.set(fma(a_tile.load(y * side + at), b_tile.load(at * side + x), sum)); });
      k.barrier();
    });
    c.store(row * n + column, sum);
    return k.finish();
  });
  return [=, n = in[0].shape()[0], c = Array::empty(gpu, f32, in[0].shape())] {
    gpu.run(kernel, n * n / threads, threads, {in[0].buffer(), in[1].buffer(), c.buffer()}, {n});
    return c;
  };
}

/// The third input says whether each operand is stored transposed.
template <DType Type>
Work swept_product(Inputs in) {
  const auto operand = [&, turned = in[2].to_tensor().ints()](int at) {
    return turned[at] != 0 ? in[at].cast(Type).transpose({0, 2, 1}) : in[at].cast(Type);
  };
  return [a = operand(0), b = operand(1)] { return a.matmul(b); };
}

/// The third input is the stride.
Work convolution(Inputs in) {
  const Conv options = {.stride = in[2].to_tensor().ints()[0], .padding = in[1].shape()[1] / 2};
  return [in, options] { return conv(in[0], in[1], options); };
}

template <Array (*Operation)(Inputs)>
Work calling(Inputs in) {
  return [in] { return Operation(in); };
}

Array matmul_of(Inputs in) { return in[0].matmul(in[1]); }
Array linear_of(Inputs in) { return linear(in[0], in[1]); }
Array softmax_of(Inputs in) { return in[0].softmax(); }
Array layer_norm_of(Inputs in) { return in[0].layer_norm(in[1], in[2]); }
Array row_sums_of(Inputs in) { return in[0].sum(1); }
Array column_sums_of(Inputs in) { return in[0].sum(0); }
Array sdpa_of(Inputs in) { return sdpa(in[0], in[1], in[2]); }
Array causal_sdpa_of(Inputs in) { return sdpa(in[0], in[1], in[2], {.causal = true}); }

struct Named {
  std::string_view name;
  std::size_t inputs;
  Work (*make)(Inputs);
};

constexpr Named works[] = {{"matmul", 2, calling<matmul_of>},
                           {"linear", 2, calling<linear_of>},
                           {"bf16_product", 3, swept_product<bf16>},
                           {"f32_product", 3, swept_product<f32>},
                           {"conv", 3, convolution},
                           {"bf16", 3, float_weights<bf16>},
                           {"f16", 3, float_weights<f16>},
                           {"q8", 3, quantized_weights<8>},
                           {"q4", 3, quantized_weights<4>},
                           {"read", 1, plain_read},
                           {"gelu", 2, fused_gelu},
                           {"softmax", 1, calling<softmax_of>},
                           {"layer_norm", 3, calling<layer_norm_of>},
                           {"row_sums", 1, calling<row_sums_of>},
                           {"column_sums", 1, calling<column_sums_of>},
                           {"sdpa", 3, calling<sdpa_of>},
                           {"causal_sdpa", 3, calling<causal_sdpa_of>},
                           {"small_sum", 2, small_sum},
                           {"saxpy", 2, saxpy},
                           {"tiled_product", 2, tiled_product}};

}  // namespace

Work make_work(std::string_view name, const std::vector<Array>& inputs) {
  for (const Named& work : works)
    if (work.name == name && work.inputs == inputs.size()) return work.make(inputs);
  throw_usage("there is no work \"{}\" of {} inputs", name, inputs.size());
}

}  // namespace giz::bench
