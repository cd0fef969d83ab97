// Gpu's methods for what only a vendor's driver or library does: tensor maps and its own matrix product.
#include "codegen/src/support/fail.hpp"
#include "core/src/kernels/builtin.hpp"
#include "core/src/memory/buffers.hpp"
#include "core/src/recording/tape.hpp"
#include "core/src/system/log.hpp"
#include "core/src/transfer/copies.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz {
namespace {

using core::Argument;
using core::Device;
using detail::Handles;

void check_tensor_map(const plugin::TensorMapRequest& map, std::uint64_t address) {
  const auto require = [](bool holds, std::string_view name, std::int64_t value, std::string_view rule) {
    if (!holds) Argument{"tensor_map", name}.refuse(formatted("is {}, but must be {}", value, rule));
  };
  const auto is_among = [](std::int64_t value, std::int64_t most) { return value >= 1 && value <= most; };
  require(is_among(map.row_bytes, UINT32_MAX), "row_bytes", map.row_bytes, "1 to 2^32 - 1");
  require(is_among(map.rows, UINT32_MAX), "rows", map.rows, "1 to 2^32 - 1");
  require(map.pitch >= map.row_bytes && map.pitch % 16 == 0, "pitch", map.pitch,
          "a multiple of 16, and at least row_bytes");
  require(is_among(map.box_bytes, 256) && map.box_bytes % 16 == 0, "box_bytes", map.box_bytes,
          "a multiple of 16, up to 256");
  require(is_among(map.box_rows, 256), "box_rows", map.box_rows, "1 to 256");
  require(map.swizzle == 0 || map.swizzle == 32 || map.swizzle == 64 || map.swizzle == 128, "swizzle", map.swizzle,
          "0, 32, 64 or 128");
  require(map.swizzle == 0 || map.box_bytes <= map.swizzle, "box_bytes", map.box_bytes, "at most the swizzle");
  const Argument buffer = {"tensor_map", "buffer"};
  buffer.require_within(0, core::saturated(map.rows - 1, map.pitch, map.row_bytes), map.region.bytes, "bytes");
  if (address % 16 != 0) buffer.refuse("does not start at a multiple of 16 bytes");
}

void prepare_blas(Device& device) {
  plugin::VendorBlas* const blas = device.backend.extensions().blas;
  if (blas == nullptr) throw_unavailable("{} has no vendor matrix library", device.backend.kind());
  device.backend.check(blas->prepare());
  core::watch_for_exit(device.backend.kind() + " blas");
}

core::Place matrix_in(const Device& device, const Buffer& buffer, std::string_view name, DType dtype, std::int64_t rows,
                      std::int64_t columns) {
  const Argument argument = {"vendor_matmul", name};
  const core::Place whole = Handles::place(device, buffer, dtype, argument);
  argument.require_within(0, core::saturated(rows, columns), whole.bytes() / size_of(dtype), "elements");
  if (whole.address % static_cast<std::uint64_t>(size_of(dtype)) != 0)
    argument.refuse(formatted("does not start at a multiple of {} bytes", size_of(dtype)));
  return whole.part(0, rows * columns * size_of(dtype));
}

}  // namespace

Buffer Gpu::tensor_map(const Buffer& buffer, std::int64_t row_bytes, std::int64_t rows, std::int64_t pitch,
                       std::int64_t box_bytes, std::int64_t box_rows, std::int64_t swizzle) const {
  Device& device = Handles::usable(*this, "tensor_map");
  const core::Place place = Handles::place(device, buffer, {"tensor_map", "buffer"});
  plugin::TensorMaps* const maps = device.backend.extensions().tensor_maps;
  if (maps == nullptr) throw_unavailable("tensor_map: {} {} has no tensor maps", kind(), arch());
  const plugin::TensorMapRequest request = {sizeof request, place.region, row_bytes, rows,
                                            pitch,          box_bytes,    box_rows,  swizzle};
  check_tensor_map(request, place.address);

  core::TextSink sink;
  device.backend.check(maps->encode(request, sink));
  const std::string encoded = sink.take();
  Buffer map = make_buffer(device, std::ssize(encoded), core::Purpose::upload);
  core::write(device, Handles::block(map), Handles::place(map), reinterpret_cast<const std::byte*>(encoded.data()));
  Handles::block(buffer).is_exposed = true;
  Handles::block(map).kept = Handles::memory(buffer);
  if (core::Tape* const tape = device.thread_mode().tape) tape->note_exposed(buffer);
  return map;
}

void Gpu::use_vendor_blas(bool use) const {
  Device& device = Handles::usable(*this, "use_vendor_blas");
  bool loaded = false;
  try {
    if (use && device.backend.extensions().blas != nullptr) {
      prepare_blas(device);
      loaded = true;
    }
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::unavailable) throw;
    core::warn("the vendor's matrix library is not used: {}", error.what());
  }
  device.modes.vendor_blas = loaded;
  ++device.modes.epoch;
}

bool Gpu::vendor_blas() const { return Handles::device(*this, "vendor_blas").modes.vendor_blas; }

void Gpu::vendor_matmul(const Buffer& c, const Buffer& a, const Buffer& b, DType input, DType output, std::int64_t m,
                        std::int64_t k, std::int64_t n, bool transpose_a, bool transpose_b) const {
  Device& device = Handles::usable(*this, "vendor_matmul");
  if (!device.modes.vendor_blas) {
    prepare_blas(device);
    throw_usage("vendor_matmul: the vendor's library is off. Call use_vendor_blas(true) first.");
  }
  if (!is_float(input) || is_float8(input) || input == DType::f64 || (output != input && output != DType::f32))
    throw_usage("vendor_matmul: `input` is {} and `output` is {}, but must be f32, f16 or bf16, and that or f32",
                name_of(input), name_of(output));
  for (const auto& [name, size] : {std::pair{"m", m}, {"k", k}, {"n", n}})
    Argument{"vendor_matmul", name}.require_not_negative(size);
  const core::Place out = matrix_in(device, c, "c", output, m, n), left = matrix_in(device, a, "a", input, m, k),
                    right = matrix_in(device, b, "b", input, k, n);
  if (out.range().overlaps(left.range()) || out.range().overlaps(right.range()))
    Argument{"vendor_matmul", "c"}.refuse("overlaps an operand");
  if (k == 0 || out.bytes() == 0) return zero_bytes(device, c.view(0, out.bytes()));
  if (device.modes.dry) return;

  const plugin::VendorProduct product = {sizeof product, input,       output,      transpose_a, transpose_b, m, k, n,
                                         out.region,     left.region, right.region};
  const core::Access accesses[] = {
      {&Handles::block(c), out.range(), true}, {&Handles::block(a), left.range()}, {&Handles::block(b), right.range()}};
  const core::ThreadMode mode = device.thread_mode();
  if (mode.tape != nullptr) return mode.tape->add(product, accesses, {c, a, b});
  refuse_while_recording_elsewhere(device, "vendor_matmul");
  if (mode.undo_log != nullptr) mode.undo_log->before_write(c.view(0, out.bytes()));
  const auto submit = [&] {
    core::Turn turn(device.queues);
    turn.touch(accesses);
    turn.touch(device.blas_uses, true);
    device.launcher.multiply(turn, product);
    if (!mode.is_trial) device.faults.spread(turn, nullptr, accesses);
    return turn.add_launches(1);
  };
  if (device.pool.making_room(submit)) device.queues.mark_and_relieve();
}

}  // namespace giz
