// Products with few outputs and a long K, in the reference order.
//
// That order's chunks are independent, so each has a thread of its own: a workgroup is some columns times some chunks.
// A thread reads its chunk of the right operand once, straight from the buffer, and uses it for all of the tile's rows.
#include <algorithm>
#include <tuple>

#include "tensor/src/kernels/variables.hpp"
#include "tensor/src/product/frame.hpp"

namespace giz::tensor::product {
namespace {

class SkinnyKernel {
 public:
  SkinnyKernel(Builder& k, const Form& form, const Tiling& tiling)
      : k_(k),
        form_(form),
        tiling_(tiling),
        halves_(form.epilogue.halves),
        columns_(tiling.columns / halves_),
        slots_(tiling.depth / chunk_depth),
        frame_(k, form, tiling),
        corner_(frame_.corner(k.block())),
        chunk_sums_(k.shared(DType::f32, std::int64_t{slots_} * tiling.rows * tiling.columns)),
        left_first_(frame_.first_of(frame_.left, corner_.batch)) {
    std::tie(slot_, column_) = divide(k.thread(), columns_);
    for (int half = 0; half < halves_; ++half) {
      right_firsts_.push_back(frame_.first_of(frame_.right, corner_.batch, half));
      totals_.push_back(k.variable(0.0F));
    }
  }

  void record() const {
    k_.await_grid();
    // Once the chunks of a round are summed, the thread in slot r adds them up for row r.
    const Value owns_output = slot_ < tiling_.rows;
    k_.loop(0, frame_.depth, tiling_.depth, [&](const Value& round_start) {
      const std::vector<Variable> sums = sum_chunk(round_start + slot_ * chunk_depth);
      k_.when(round_start > 0, [&] { k_.barrier(); });
      for (int at = 0; const Variable& sum : sums) chunk_sums_.store(sum_index(slot_, at++), sum);
      k_.barrier();
      k_.when(owns_output, [&] { add_chunks(); });
    });
    k_.when(owns_output, [&] {
      const Frame::Run run = {corner_.row + slot_, corner_.column + column_, values_of(totals_)};
      frame_.finish_and_store(corner_.batch, {run});
    });
  }

 private:
  /// A thread's sums are numbered row by row, and within a row by half.
  [[nodiscard]] Value sum_index(Operand slot, Operand sum) const {
    const Value in_slot = column_ + sum * k_.constant(DType::i32, columns_);
    return in_slot + slot * k_.constant(DType::i32, tiling_.rows * tiling_.columns);
  }

  /// Enough of K in one turn of the loop to use whole cache sectors, but no more than the registers hold.
  [[nodiscard]] int step() const {
    const int sums = tiling_.rows * halves_;
    if (form_.packing.bits != 0) {
      if (sums <= (form_.aligned && form_.packing.aligned ? 2 : 1)) return 64;
      return tiling_.rows * size_of(form_.dtype) <= 16 ? 32 : 16;
    }
    if (!form_.aligned || (form_.left == Major::outer && sums >= 8)) return 8;
    return sums <= 2 ? 32 : 16;
  }

  [[nodiscard]] std::vector<Variable> sum_chunk(const Value& start) const {
    std::vector<Variable> sums = variables(k_, tiling_.rows * halves_, 0.0F);
    k_.loop(start, min(start + chunk_depth, frame_.depth), step(), [&](const Value& depth) {
      std::vector<std::vector<Value>> rights;
      rights.reserve(right_firsts_.size());
      for (const Value& first : right_firsts_)
        rights.push_back(frame_.load_terms(frame_.right, first, corner_.column + column_, depth, step()));
      auto sum = sums.begin();
      for (int row = 0; row < tiling_.rows; ++row) {
        const std::vector<Value> left = frame_.load_terms(frame_.left, left_first_, corner_.row + row, depth, step());
        for (const std::vector<Value>& right : rights) {
          Value chain = sum->get();
          for (std::size_t at = 0; at < left.size(); ++at) chain = fma(left[at], right[at], chain);
          (sum++)->set(chain);
        }
      }
    });
    return sums;
  }

  void add_chunks() const {
    for (int half = 0; const Variable& total : totals_) {
      const Value sum = slot_ * halves_ + half++;
      Value so_far = total.get();
      for (int slot = 0; slot < slots_; ++slot) so_far = so_far + chunk_sums_.load(sum_index(slot, sum));
      total.set(so_far);
    }
  }

  Builder& k_;
  Form form_;
  Tiling tiling_;
  int halves_, columns_, slots_;
  Frame frame_;
  Corner corner_;
  Memory chunk_sums_;
  Value left_first_, slot_, column_;
  std::vector<Value> right_firsts_;
  std::vector<Variable> totals_;
};

constexpr int threads = 256;

Candidates candidates(const Target&, const Form& form, const Sizes& sizes) {
  const int rows = sizes.m == 1 ? 1 : sizes.m <= 4 ? 4 : 8, halves = form.epilogue.halves;
  const auto with_slots = [&](int slots) {
    return Tiling{rows, threads / slots * halves, slots * chunk_depth, rows, halves};
  };
  // More slots make more workgroups, but idle where K has too few chunks for them.
  if (sizes.k <= 8 * chunk_depth) return {{with_slots(8)}, 1};
  return {{with_slots(16), with_slots(8)}, 2};
}

Program build(const Target& target, const Form& form, const Tiling& tiling, const std::string& name) {
  Builder k(name, threads, target);
  // Left to itself, a compiler spills a few registers to fit one more workgroup.
  k.set_resident_blocks(tiling.rows == 1 ? 2 : 1);
  SkinnyKernel(k, form, tiling).record();
  return k.finish();
}

}  // namespace

const Family skinny_family = {
    .name = "skinny",
    .revision = 1,
    .exact = true,
    .needs = Needs::nothing,
    .persistent = false,
    .suits = [](const Target& target, DType) { return target.max_threads >= threads && target.shared_bytes >= 16384; },
    .candidates = candidates,
    .build = build};

}  // namespace giz::tensor::product
