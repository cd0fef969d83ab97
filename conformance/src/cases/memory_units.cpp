// multiply_in_memory on each of the device's units, or as plain arithmetic, against sums of whole numbers.
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/probe.hpp"

namespace giz::conformance {
namespace {

/// A kernel with operands for some steps of K, and sums that start at `first_sum`. Every tile has padded rows.
class MemoryProduct : public Probe {
 public:
  static constexpr int steps = 3, first_sum = 5, padding = 4;

  MemoryProduct(Trial& trial, const MatrixUnit& unit, int rows, int columns, std::string_view label)
      : Probe(trial, 1, 1, label),
        trial_(trial),
        unit_(unit),
        rows_(rows),
        columns_(columns),
        in_word_(unit.right.interleave),
        left_(stage(rows, steps * unit.depth)),
        right_(stage(steps * unit.depth / in_word_, columns * in_word_)),
        sums_(builder().shared(unit.sum, rows * (columns + padding))),
        want_(static_cast<std::size_t>(rows) * (columns + padding), first_sum) {
    builder().loop(0, rows * (columns + padding), 1, [&](Value at) { sums_.store(at, first_sum); });
  }

  void multiply(const Value& step, Operand keep) {
    const int lines = unit_.depth / in_word_;
    builder().multiply_in_memory(
        unit_, Tile(sums_, 0, rows_, columns_, columns_ + padding),
        Tile(left_.memory, step * unit_.depth, rows_, unit_.depth, left_.pitch),
        Tile(right_.memory, step * lines * right_.pitch, lines, columns_ * in_word_, right_.pitch), keep);
  }
  void expect_multiply(int step, bool keep) {
    for (int row = 0; row < rows_; ++row) {
      for (int column = 0; column < columns_; ++column) {
        double& sum = want_[row * (columns_ + padding) + column];
        if (!keep) sum = 0;
        for (int k = step * unit_.depth; k < (step + 1) * unit_.depth; ++k)
          sum += left_.at(row, k) * right_.at(k / in_word_, column * in_word_ + k % in_word_);
      }
    }
  }

  void double_first_sum() { sums_.store(0, sums_.load(0) * 2); }
  void expect_doubling() { want_[0] *= 2; }

  void compare() {
    const Memory out = output("the sums", unit_.sum, std::ssize(want_));
    builder().loop(0, static_cast<int>(want_.size()), 1, [&](Value at) { out.store(at, sums_.load(at)); });
    run();
    trial_.expect_close(formatted("the {} x {} sums", rows_, columns_), got("the sums"), want_, {});
  }

 private:
  struct Staged {
    Memory memory;
    int pitch;
    std::vector<double> numbers;

    [[nodiscard]] double at(int row, int column) const { return numbers[row * pitch + column]; }
  };

  Staged stage(int height, int width) {
    const int pitch = width + padding;
    const Data data = trial_.random().integers(unit_.sum, std::int64_t{height} * pitch, INT8_MIN, INT8_MAX);
    const Memory shared = builder().shared(unit_.input, data.size()), source = input(data);
    builder().loop(0, height * pitch, 1, [&](Value at) { shared.store(at, cast(source.load(at), unit_.input)); });
    return {shared, pitch, data.numbers()};
  }

  Trial& trial_;
  MatrixUnit unit_;
  int rows_, columns_, in_word_;
  Staged left_, right_;
  Memory sums_;
  std::vector<double> want_;
};

/// A unit may hold the sums through all but the last of these loops.
void multiply_in_loops(MemoryProduct& p) {
  Builder& k = p.builder();
  constexpr int steps = MemoryProduct::steps;
  const Value none = p.scalar(DType::i32, 0), all = p.scalar(DType::i32, steps);
  k.loop(0, all, 1, [&](Value step) { p.multiply(step, step != 1); });
  for (int step = 0; step < steps; ++step) p.expect_multiply(step, step != 1);

  k.loop(0, none, 1, [&](Value step) { p.multiply(step, false); });
  k.loop(0, all, 1, [&](Value step) { k.when(step > none, [&] { p.multiply(step, true); }); });
  for (int step = 1; step < steps; ++step) p.expect_multiply(step, true);

  k.loop(0, all, 1, [&](Value step) {
    p.multiply(step, true);
    p.double_first_sum();
  });
  for (int step = 0; step < steps; ++step) {
    p.expect_multiply(step, true);
    p.expect_doubling();
  }
}

void check_memory_units(Trial& trial, DType dtype) {
  std::vector<MatrixUnit> units = trial.target().memory_units;
  units.push_back(memory_unit(dtype, 4, 4, 32));
  for (int number = 0; const MatrixUnit& unit : units) {
    if (unit.input != dtype) continue;
    for (const int columns : {unit.columns, unit.max_columns}) {
      MemoryProduct product(trial, unit, unit.memory_bytes / 4 / columns, columns, formatted("shape{}", number++));
      multiply_in_loops(product);
      product.compare();
    }
  }
}

}  // namespace

void add_memory_unit_cases(Suite& suite) {
  for (const DType dtype : {DType::bf16, DType::i8})
    suite.add(formatted("matrix/in_memory/{}", name_of(dtype)), Level::quick,
              [dtype](Trial& trial) { check_memory_units(trial, dtype); });
}

}  // namespace giz::conformance
