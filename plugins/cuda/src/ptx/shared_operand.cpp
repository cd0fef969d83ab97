#include "plugins/cuda/src/ptx/shared_operand.hpp"

#include <algorithm>

#include "codegen/src/ir/split_index.hpp"

namespace giz::cuda::ptx {

SharedOperand::SharedOperand(Emitter& out, const ir::TileOperand& tile, ir::Id first, bool is_right)
    : out_(out),
      tile_(tile),
      memory_(out.program().memories[tile.memory]),
      is_right_(is_right),
      element_bytes_(static_cast<int>(size_of(memory_.dtype))) {
  tile_.transposed = tile.transposed != is_right;
  // Tiles that lie a constant apart then share the registers of their addresses.
  const ir::SplitIndex parts = memory_.swizzle == 0 ? ir::split_index(out.program(), first) : ir::SplitIndex{first, 0};
  start_ = out.linear_address(memory_, parts.value, element_bytes_);
  constant_ = parts.constant;
}

std::string SharedOperand::operand(const Register& lane_address, int outer, int k) const {
  return out_.shared_operand(memory_, lane_address, constant_ * element_bytes_ + bytes_to(outer, k));
}

/// Unlike %laneid, the assembler reads %tid once.
Register SharedOperand::lane_bit(int bit) const { return out_.word("bfe.u32", out_.word("mov.u32", "%tid.x"), bit, 1); }

/// For ldmatrix, lane l points at stored row l % 8 of block l / 8.
Register SharedOperand::lane_row(int outer_count, int k_count) const {
  const Register in_block = out_.word("and.b32", out_.word("mov.u32", "%tid.x"), 7);
  Register address = out_.word("mad.lo.s32", in_block, tile_.pitch * element_bytes_, start_);
  const auto step_by = [&](int bit, std::int64_t bytes) {
    address = out_.word("mad.lo.s32", lane_bit(bit), bytes, address);
  };
  if (outer_count == 2) step_by(is_right_ && k_count == 2 ? 4 : 3, bytes_to(8, 0));
  if (k_count == 2) step_by(!is_right_ && outer_count == 2 ? 4 : 3, bytes_to(0, run()));
  return address;
}

/// Lane l points at row l / 4, and at l % 4 times so many k.
Register SharedOperand::lane_element(int k_for_lane, const Register& from) const {
  Register address = from;
  for (int bit = 0; bit < 5; ++bit) {
    const std::int64_t bytes = bit < 2 ? bytes_to(0, k_for_lane << bit) : bytes_to(1 << (bit - 2), 0);
    address = out_.word("mad.lo.s32", lane_bit(bit), bytes, address);
  }
  return address;
}

Registers SharedOperand::load_blocks(int outer, int k, int outer_count, int k_count) {
  // ldmatrix transposes 16-bit elements alone.
  if (transposed() && element_bytes_ == 4) return load_words(outer, k, outer_count, k_count);
  Register& rows = lane_rows_[{outer_count, k_count}];
  if (rows.empty()) rows = lane_row(outer_count, k_count);
  Registers blocks(static_cast<std::size_t>(outer_count * k_count));
  std::ranges::generate(blocks, [&] { return out_.fresh(DType::u32); });
  const std::string from = operand(rows, outer, k);
  out_.emit("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};", blocks.size(), transposed() ? ".trans" : "",
            braced(blocks, 0, blocks.size()), from);
  return blocks;
}

Registers SharedOperand::load_words(int outer, int k, int outer_count, int k_count) {
  if (lane_elements_.empty()) lane_elements_ = {lane_element(1, start_)};
  Registers blocks;
  for (int at = 0; at < outer_count * k_count; ++at) {
    const int down = is_right_ ? at / k_count : at % outer_count, along = is_right_ ? at % k_count : at / outer_count;
    blocks.push_back(out_.word("ld.shared.b32", operand(lane_elements_.front(), outer + 8 * down, k + run() * along)));
  }
  return blocks;
}

/// Any order of k will do that both operands share. A lane takes four in a row, and half of the lanes take their two
/// pairs the other way round, which keeps them out of each other's banks whichever way the tile lies.
Registers SharedOperand::load_doubles(int outer, int k) {
  if (lane_elements_.empty()) {
    const Register first = lane_element(4, start_), is_turned = out_.word("xor.b32", lane_bit(0), lane_bit(1));
    for (const int pair : {0, 1})
      lane_elements_.push_back(out_.word("mad.lo.s32", out_.word("xor.b32", is_turned, pair), bytes_to(0, 2), first));
  }
  Registers terms(4);
  std::ranges::generate(terms, [&] { return out_.fresh(DType::i64); });
  for (std::size_t at = 0; at < terms.size(); at += transposed() ? 1 : 2) {
    const std::string from = operand(lane_elements_[at / 2], outer, k + static_cast<int>(at % 2));
    transposed() ? out_.emit("ld.shared.b64 {}, {};", terms[at], from)
                 : out_.emit("ld.shared.v2.b64 {}, {};", braced(terms, at, 2), from);
  }
  return terms;
}

/// Its fields count 16 bytes.
Register SharedOperand::descriptor(int outer, int k) {
  if (start_field_.empty()) start_field_ = out_.word("bfe.u32", start_, 4, 14);
  const std::int64_t between_panels = transposed() ? tile_.panel_stride * element_bytes_ / 16 % (1 << 14) : 1;
  const std::uint32_t between_eight_rows = 8U * memory_.swizzle / 16;
  const std::uint32_t swizzle_code = memory_.swizzle == 128 ? 1 : memory_.swizzle == 64 ? 2 : 3;
  const Register low = out_.word("add.s32", start_field_, bytes_to(outer, k) / 16 + (between_panels << 16));
  return out_.compute(DType::i64, "mov.b64", formatted("{{{}, {}}}", low, swizzle_code << 30 | between_eight_rows));
}

}  // namespace giz::cuda::ptx
