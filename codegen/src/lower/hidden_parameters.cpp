// Operations that become parameters which the core fills in: a place in the grid, and printing.
#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/src/ir/print_log.hpp"
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"

namespace giz::ir {
namespace {

/// Appends the words to the log, or counts a dropped line.
void append_line(Builder& k, const giz::Memory& log, const std::vector<Value>& words) {
  using namespace print_log;
  const Value first = log.atomic_add(+claimed, words.size());
  k.when(
      first <= capacity - words.size(),
      [&] {
        for (int at = header_words; const Value& word : words) log.store(first + at++, word);
        log.atomic_max(+filled, first + words.size());
      },
      [&] {
        log.atomic_min(+claimed, capacity);  // So that it never wraps.
        k.when(log.atomic_add(+dropped_low, 1) == UINT32_MAX, [&] { log.atomic_add(+dropped_high, 1); });
      });
}

}  // namespace

// Granlund and Montgomery's division of a number under 2^31: (mul_high(n, multiplier) + n) >> shift.
GridScalars grid_scalars(const Dim3& grid) {
  GridScalars scalars = {};
  for (std::size_t at = 0; const std::int64_t signed_size : {grid.x, grid.y}) {
    const auto size = static_cast<std::uint64_t>(std::max<std::int64_t>(signed_size, 1));
    const auto shift = static_cast<std::uint32_t>(std::bit_width(size - 1));
    scalars[at++] = static_cast<std::uint32_t>(size);
    scalars[at++] = static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - size) << 32) / size + 1);
    scalars[at++] = shift;
  }
  scalars.back() = static_cast<std::uint32_t>(grid.z);
  return scalars;
}

Module lower_grid(const Module& module) {
  Rewriter rewriter(module);
  Builder& k = rewriter.builder();
  std::vector<Value> sizes, places;
  Value rest = cast(k.block(), DType::u32);
  while (places.size() < 2) {
    const Value size = k.scalar(DType::u32), multiplier = k.scalar(DType::u32), shift = k.scalar(DType::u32);
    const Value quotient = (mul_high(rest, multiplier) + rest) >> shift;
    sizes.push_back(size);
    places.push_back(rest - quotient * size);
    rest = quotient;
  }
  sizes.push_back(k.scalar(DType::u32));
  places.push_back(rest);
  return rewriter.run([&](const Instruction& instruction) -> std::optional<Value> {
    if (instruction.op != Op::block_along && instruction.op != Op::blocks_along) return std::nullopt;
    const auto axis = static_cast<std::size_t>(instruction.immediate);
    return cast(instruction.op == Op::block_along ? places[axis] : sizes[axis], DType::i32);
  });
}

Module lower_printing(const Module& module) {
  Rewriter rewriter(module);
  Builder& k = rewriter.builder();
  const giz::Memory log = k.output(DType::u32);
  return rewriter.run([&](const Instruction& instruction) -> std::optional<Value> {
    if (instruction.op != Op::print) return std::nullopt;
    const std::string_view text = &module.text[rewriter.source_operand(0)];
    std::vector<Value> words = {k.constant(DType::u32, text.size())};
    for (std::size_t at = 0; at < text.size(); at += 4) {
      std::uint32_t letters = 0;
      std::memcpy(&letters, text.data() + at, std::min<std::size_t>(text.size() - at, 4));
      words.push_back(k.constant(DType::u32, letters));
    }
    for (std::size_t at = 1; at < instruction.operand_count; ++at)
      words.push_back(cast(rewriter.value(at), DType::u32));
    append_line(k, log, words);
    return Value();
  });
}

}  // namespace giz::ir
