// Products on matrix units that are fed by the threads themselves.
//
// Every thread copies its share of a later step into a ring, and then helps to multiply the oldest step. One barrier a
// step serves both ends: the oldest step has arrived, and the one before it has been read and can be replaced.
#include <algorithm>

#include "tensor/src/product/matrix_part.hpp"

namespace giz::tensor::product {
namespace {

constexpr int copy_length = 8;

class StagedKernel {
 public:
  StagedKernel(Builder& k, const MatrixUnit& unit, const Form& form, const Tiling& tiling)
      : k_(k),
        tiling_(tiling),
        threads_(tiling.parts() * unit.threads),
        frame_(k, form, tiling),
        corner_(frame_.corner(k.block())),
        left_(k, form.dtype, form.left, tiling, tiling.rows, 1),
        right_(k, form.dtype, form.right, tiling, tiling.columns, form.epilogue.halves),
        part_(k, unit, tiling, form.epilogue.halves, divide(k.thread(), unit.threads).first),
        steps_(ceil_div(frame_.depth, tiling.depth)) {
    firsts_.push_back(frame_.first_of(frame_.left, corner_.batch));
    for (int half = 0; half < right_.halves(); ++half)
      firsts_.push_back(frame_.first_of(frame_.right, corner_.batch, half));
  }

  void record() {
    const int ahead = tiling_.stages - 1;
    const Variable oldest = k_.variable(0), vacant = k_.variable(ahead);
    k_.await_grid();
    k_.loop(0, ahead, 1, [&](const Value& step) { copy_step(step, step); });
    k_.loop(0, steps_, 1, [&](const Value& step) {
      const Value stage = oldest.get();
      k_.await_copies(ahead - 1);
      k_.barrier();
      copy_step(step + ahead, vacant.get());
      part_.multiply(left_, right_, stage, true);
      k_.await_multiplies();
      vacant.set(stage);
      oldest.set(select(stage == ahead, 0, stage + 1));
    });
    part_.store(frame_, corner_);
  }

 private:
  /// Past the last step the batch is empty, so that the waits still count right.
  void copy_step(const Value& step, const Value& stage) {
    k_.when(step < steps_, [&] {
      const Value depth_start = step * tiling_.depth;
      copy_tile(frame_.left, firsts_[0], corner_.row, depth_start, left_.tile(stage, 0));
      for (int half = 0; half < right_.halves(); ++half)
        copy_tile(frame_.right, firsts_[1 + half], corner_.column, depth_start, right_.tile(stage, half));
    });
    k_.commit_copies();
  }

  void copy_tile(const OperandParameters& operand, const Value& first, const Value& outer_start,
                 const Value& depth_start, const Tile& tile) {
    const bool along_depth = operand.major == Major::depth;
    const int copies_in_row = (along_depth ? tile.columns() : tile.rows()) / copy_length;
    const auto [first_row, copy] = divide(k_.thread(), copies_in_row);
    const Value along = copy * copy_length;
    // A quantized weight passes through registers. All of its loads come before the first store, and so overlap.
    std::vector<std::pair<Value, Value>> unpacked;
    for (int row = 0; row < (along_depth ? tile.rows() : tile.columns()); row += threads_ / copies_in_row) {
      const Value down = first_row + row, &outer = along_depth ? down : along, &depth = along_depth ? along : down;
      const Value outer_index = outer_start + outer, depth_index = depth_start + depth;
      if (frame_.is_packed(operand)) {
        unpacked.emplace_back(tile.index(outer, depth),
                              frame_.load(operand, first, outer_index, depth_index, copy_length));
        continue;
      }
      const Value outer_inside = outer_index < operand.outer, inside = outer_inside && depth_index < frame_.depth;
      const Value to = tile.index(outer, depth), from = operand.index(first, outer_index, depth_index);
      k_.copy_async(tile.memory(), to, operand.memory, from, copy_length, inside);
    }
    for (const auto& [to, values] : unpacked) tile.memory().store(to, values);
  }

  Builder& k_;
  Tiling tiling_;
  int threads_;
  Frame frame_;
  Corner corner_;
  OperandRing left_, right_;
  MatrixPart part_;
  Value steps_;
  std::vector<Value> firsts_;  // Of the left operand, then of each half of the right one.
};

std::vector<Tiling> tilings_for(const Target& target, const MatrixUnit& unit, bool unpacks) {
  std::vector<Tiling> tilings = {
      {128, 256, 64, 64, 64, 3}, {128, 128, 32, 64, 32, 4}, {64, 64, 64, 32, 32, 4}, {32, 64, 64, 16, 32, 4}};
  // Plain copies wait in registers, which the largest tile has none left for, and gain nothing from a longer ring.
  if (!target.has_async_copy || unpacks) tilings.erase(tilings.begin());
  // A unit of 64 threads holds parts twice as large, which read workgroup memory less often.
  if (unit.threads >= 64) {
    tilings.front().part_columns = 64;
    tilings.push_back({128, 256, 32, 64, 64, 3});
  }
  for (Tiling& tiling : tilings) {
    if (!target.has_async_copy) tiling.stages = 2;
    while (tiling.stages > 2 && ring_bytes(tiling) > target.shared_bytes) --tiling.stages;
  }
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return ring_bytes(tiling) > target.shared_bytes || tiling.parts() * unit.threads > target.max_threads;
  });
  return tilings;
}

bool suits(const Target& target, DType dtype) {
  const MatrixUnit* unit = find_unit(target, dtype, Units::plain);
  return unit != nullptr && !tilings_for(target, *unit, false).empty();
}

Candidates candidates(const Target& target, const Form& form, const Sizes& sizes) {
  const MatrixUnit& unit = *find_unit(target, form.dtype, Units::plain);
  return shortlist(tilings_for(target, unit, form.packing.bits != 0), target, form, sizes);
}

Program build(const Target& target, const Form& form, const Tiling& tiling, const std::string& name) {
  const MatrixUnit& unit = *find_unit(target, form.dtype, Units::plain);
  Builder k(name, tiling.parts() * unit.threads, target);
  StagedKernel(k, unit, form, tiling).record();
  return k.finish();
}

}  // namespace

const Family staged_family = {.name = "staged",
                              .revision = 1,
                              .exact = false,
                              .needs = Needs::whole_vectors,
                              .persistent = false,
                              .suits = suits,
                              .candidates = candidates,
                              .build = build};

}  // namespace giz::tensor::product
