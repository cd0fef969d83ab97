#include "plugins/webgpu/src/device/trial.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "codegen/src/support/float_bits.hpp"
#include "plugins/webgpu/src/device/memory.hpp"
#include "plugins/webgpu/src/wgsl/matrices.hpp"

namespace giz::webgpu {
namespace {

constexpr std::size_t threads = 128;

/// One for each thread. It replaces `single` with its f16, `half` with its f32, and `addend` with the sum.
struct Row {
  std::uint32_t single, half, subgroup_size, lane;
  /// The square's last bit is lost if it is rounded before the sum.
  float factor = 1 + 0x1p-12F, addend = -(1 + 0x1p-11F), unused[2] = {};
};
using Rows = std::array<Row, threads>;

std::string trial_source(bool has_subgroups) {
  return formatted(
      R"(
{}
@group(0) @binding(1) var<storage, read_write> rows: array<vec4<u32>>;

@compute @workgroup_size({})
fn main(@builtin(local_invocation_index) thread: u32{}) {{
  let row = rows[2 * thread];
  let terms = bitcast<vec4<f32>>(rows[2 * thread + 1]);
  rows[2 * thread + 1].y = bitcast<u32>(fma(terms.x, terms.x, terms.y));
  rows[2 * thread] = vec4(pack2x16float(vec2(bitcast<f32>(row.x), 0.0f)), bitcast<u32>(unpack2x16float(row.y).x), {});
}})",
      has_subgroups ? "enable subgroups;" : "", threads,
      has_subgroups ? ", @builtin(subgroup_size) size: u32, @builtin(subgroup_invocation_id) lane: u32" : "",
      has_subgroups ? "size, lane" : "1u, 0u");
}

/// Ties of both parities and their neighbours, among normal and subnormal numbers and at both ends of the range.
Rows samples() {
  constexpr float singles[] = {1 + 0x1p-11F, 1 + 0x3p-11F, -0x3p-25F, 0x5p-25F, 0x1p-25F, 65520, -1e9F, 1e-30F, NAN};
  constexpr std::uint32_t halves[] = {0x0001, 0x83FF, 0x0400, 0x8000, 0x3555, 0x7BFF, 0x7C00, 0xFC00, 0x7C01, 0x7E00};
  Rows rows = {};
  for (std::uint32_t at = 0; at < threads; ++at) {
    rows[at].single = std::bit_cast<std::uint32_t>(singles[at / 3 % std::size(singles)]) + at % 3 - 1;
    rows[at].half = halves[at % std::size(halves)];
  }
  return rows;
}

bool is_same(float a, float b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) || (std::isnan(a) && std::isnan(b));
}

bool is_converted(const Row& given, const Row& got) {
  const auto widened = [](std::uint32_t half) { return f16_to_float(static_cast<std::uint16_t>(half)); };
  return is_same(widened(got.single), widened(float_to_f16(std::bit_cast<float>(given.single)))) &&
         is_same(std::bit_cast<float>(got.half), widened(given.half));
}

int subgroup_size_in(const Rows& rows) {
  const std::uint32_t size = rows[0].subgroup_size;
  if (!std::has_single_bit(size)) return 1;
  for (std::uint32_t thread = 0; thread < threads; ++thread)
    if (rows[thread].lane != thread % size) return 1;
  return static_cast<int>(size);
}

/// WebGPU has no standard way to list them, and their WGSL may still change. So the compiler is asked.
int matrix_side_on(Context& context, Pipelines& pipelines, int subgroup_size) {
  if (!context.has(wgpu::Feature::dawn_subgroup_matrices) || !context.has(wgpu::Feature::shader_f16)) return 0;
  for (const int side : {16, 8}) {
    if (side * side != subgroup_size * wgsl::sums_for_thread) continue;
    try {
      static_cast<void>(pipelines.build(wgsl::sample_with_matrices(side, threads), {4}));
      return side;
    } catch (const Failed& failed) {
      if (failed.kind != FailureKind::compile) throw;
    }
  }
  return 0;
}

}  // namespace

Findings try_out(Context& context, Pipelines& pipelines, Queue& queue, Transfers& transfers) {
  const Pipeline pipeline = pipelines.build(trial_source(context.has(wgpu::Feature::subgroups)), {4, {Use::write}});
  const wgpu::Handle<wgpu::Buffer> buffer = context.create_buffer(sizeof(Rows), array_usage);
  const Rows given = samples();
  Rows got = {};
  wgpu::Buffer* const buffers[] = {buffer.get()};
  transfers.write(*buffer, 0, std::as_bytes(std::span(given)));
  queue.dispatch(pipeline, buffers, {}, 1, threads);
  transfers.read(*buffer, 0, std::as_writable_bytes(std::span(got)));
  queue.forget(*buffer);
  const int subgroup_size = subgroup_size_in(got);
  return {subgroup_size, std::ranges::equal(given, got, is_converted), got[0].addend == 0x1p-24F,
          matrix_side_on(context, pipelines, subgroup_size)};
}

}  // namespace giz::webgpu
