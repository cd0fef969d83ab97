// Writing the schedules of an elementwise kernel.
#include "tensor/src/elementwise/kernel.hpp"

#include <map>

#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/indexing.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

using Values = std::vector<Value>;

DType bits_dtype(DType dtype) {
  constexpr DType by_size[] = {DType::u8, DType::u16, DType::u32, DType::u64};
  return by_size[std::countr_zero(static_cast<std::uint64_t>(size_of(dtype)))];
}

/// A boolean has no bits of its own, and is 0 or 1.
Value recast(const Value& value, DType dtype) {
  return value.dtype() == DType::boolean || dtype == DType::boolean ? cast(value, dtype) : bitcast(value, dtype);
}

class KernelWriter {
 public:
  KernelWriter(const ElementwiseKernel& spec, const Target& target);
  Program write();

 private:
  struct Place {
    Memory memory;
    Value offset;
    Values strides;
  };

  void write_stream();
  void write_stream_tail();
  void write_patches();
  void write_patch(const Values& tile, const Value& patch);
  void write_tiles();
  void write_sweep();
  void write_sweep_row(Values at, const Value& end);

  [[nodiscard]] Value index_of(std::size_t operand, const Values& at) const;
  [[nodiscard]] Value load(std::size_t operand, const Values& at, int width, const Value& inside) const;
  [[nodiscard]] Values load_inputs(const Values& at, int width, const Value& inside) const;
  [[nodiscard]] Values load_turned(std::size_t operand, Values at, const Value& inside) const;
  [[nodiscard]] Value load_unaligned(std::size_t operand, const Value& first, const Value* inside) const;
  void store_unaligned(const Value& first, const Value& value, const Value* inside);
  [[nodiscard]] Value evaluate(const Values& inputs, const Values& at, int width);
  void compute_and_store(const Values& inputs, const Values& at, int width, const Value& inside);

  const ElementwiseKernel& spec_;
  const int threads_;
  Builder k_;
  Values parameters_;
  Value count_, columns_, rows_, tile_columns_, tile_rows_;
  std::vector<Divisor> divisors_;
  std::vector<Place> places_;
};

KernelWriter::KernelWriter(const ElementwiseKernel& spec, const Target& target)
    : spec_(spec),
      threads_(ElementwiseKernel::threads(target)),
      k_(formatted("elementwise_{}", info_of(spec.expression->nodes().back().operation).name), threads_) {
  const Expression& expression = *spec.expression;
  for (const DType dtype : expression.parameters()) parameters_.push_back(k_.scalar(dtype));
  count_ = k_.scalar(spec.index);
  for (std::size_t axis = 1; axis < spec.rank; ++axis) divisors_.emplace_back(k_, spec.index);
  columns_ = k_.scalar(spec.index);
  if (spec.schedule != Schedule::stream) rows_ = k_.scalar(spec.index);
  if (spec.schedule == Schedule::sweep) {
    tile_columns_ = k_.scalar(spec.index);
    tile_rows_ = k_.scalar(spec.index);
  }
  for (std::size_t operand = 0; operand <= expression.inputs().size(); ++operand) {
    Place& place = places_.emplace_back();
    place.memory = operand == 0 ? k_.output(expression.result()) : k_.input(expression.inputs()[operand - 1]);
    place.offset = k_.scalar(spec.index);
    for (std::size_t axis = spec.strided.has(operand) ? 0 : 1; axis < spec.rank; ++axis)
      place.strides.push_back(k_.scalar(spec.index));
  }
}

Program KernelWriter::write() {
  k_.await_grid();
  switch (spec_.schedule) {
    case Schedule::stream:
      if (spec_.stretch != Stretch::tail) write_stream();
      if (spec_.stretch != Stretch::vectors && spec_.may_have_tail()) write_stream_tail();
      break;
    case Schedule::patch: write_patches(); break;
    case Schedule::tile: write_tiles(); break;
    case Schedule::sweep: write_sweep(); break;
  }
  return k_.finish();
}

Value KernelWriter::index_of(std::size_t operand, const Values& at) const {
  const Place& place = places_[operand];
  Value index = place.offset;
  for (std::size_t axis = 0; axis < place.strides.size(); ++axis) index = index + at[axis] * place.strides[axis];
  return spec_.repeated.has(operand) || spec_.strided.has(operand) ? index : index + at.back();
}

Value KernelWriter::load(std::size_t operand, const Values& at, int width, const Value& inside) const {
  const Memory& memory = places_[operand].memory;
  const Value index = index_of(operand, at);
  return width == 1 || spec_.repeated.has(operand) ? memory.load(index, inside, 0)
                                                   : memory.load_vector(index, width, inside, 0);
}

Values KernelWriter::load_inputs(const Values& at, int width, const Value& inside) const {
  Values inputs;
  for (std::size_t operand = 1; operand < places_.size(); ++operand) inputs.push_back(load(operand, at, width, inside));
  return inputs;
}

Value KernelWriter::evaluate(const Values& inputs, const Values& at, int width) {
  const Expression& expression = *spec_.expression;
  Value position;
  if (expression.uses_position()) {
    const Value first = index_of(0, at) - places_[0].offset;
    position = cast(first + iota(k_, width, spec_.index), DType::i64);
  }
  return splat(expression.evaluate(k_, inputs, spec_.accuracy, parameters_, position), width);
}

void KernelWriter::compute_and_store(const Values& inputs, const Values& at, int width, const Value& inside) {
  k_.when(inside, [&] {
    const Value value = evaluate(inputs, at, width);
    places_[0].memory.store(index_of(0, at), value);
  });
}

void KernelWriter::write_stream() {
  struct Loaded {
    Values at, inputs;
    Value inside;
  };
  const int tile_size = threads_ * spec_.depth;
  const Value thread = cast(k_.thread(), spec_.index);
  for_each_tile(k_, (count_ + (tile_size - 1)) / tile_size, [&](const Value& tile) {
    std::vector<Loaded> in_hand(static_cast<std::size_t>(spec_.depth));
    Value linear = tile * tile_size + thread;
    for (Loaded& loaded : in_hand) {
      loaded.inside = linear < count_;
      loaded.at = coordinates_of(linear, divisors_);
      loaded.at.back() = loaded.at.back() * spec_.width;
      loaded.inputs = load_inputs(loaded.at, spec_.width, loaded.inside);
      linear = linear + threads_;
    }
    for (const Loaded& loaded : in_hand) compute_and_store(loaded.inputs, loaded.at, spec_.width, loaded.inside);
  });
}

void KernelWriter::write_stream_tail() {
  k_.when(k_.block() == 0, [&] {
    const Value first = count_ * spec_.width;
    const Values at = {first + cast(k_.thread(), spec_.index)};
    const Value inside = at[0] < columns_;
    compute_and_store(load_inputs(at, 1, inside), at, 1, inside);
  });
}

void KernelWriter::write_patches() {
  for_each_tile(k_, count_, [&](const Value& linear) {
    const Values tile = coordinates_of(linear, divisors_);
    if (threads_ == 1)
      k_.loop(0, ElementwiseKernel::group_size, 1, [&](const Value& patch) { write_patch(tile, patch); });
    else
      write_patch(tile, k_.thread());
  });
}

/// A square patch of an input whose rows are adjacent: one load for each column, and one vector back for each row.
Values KernelWriter::load_turned(std::size_t operand, Values at, const Value& inside) const {
  Values columns, rows;
  for (int column = 0; column < spec_.width; ++column) {
    columns.push_back(load(operand, at, spec_.depth, inside));
    at.back() = at.back() + 1;
  }
  rows.reserve(columns.size());
  for (int row = 0; row < spec_.depth; ++row)
    rows.push_back(vector_of(spec_.width, [&](int i) { return extract(columns[static_cast<std::size_t>(i)], row); }));
  return rows;
}

void KernelWriter::write_patch(const Values& tile, const Value& patch) {
  constexpr int across = ElementwiseKernel::patches_across, down = ElementwiseKernel::group_size / across;
  const std::size_t row_axis = spec_.rank - 2, depth = static_cast<std::size_t>(spec_.depth);
  const Value place = cast(patch, spec_.index);
  Values corner = tile;
  corner.back() = (tile.back() * across + place % across) * spec_.width;
  corner[row_axis] = (tile[row_axis] * down + place / across) * spec_.depth;

  std::vector<Values> at(depth, corner), inputs(depth);
  const Value inside = corner.back() < columns_ && corner[row_axis] < rows_;  // wholly, or not at all
  for (std::size_t row = 0; row < depth; ++row) at[row][row_axis] = corner[row_axis] + row;
  for (std::size_t operand = 1; operand < places_.size(); ++operand) {
    const bool turns = spec_.strided.has(operand);
    const Values turned = turns ? load_turned(operand, corner, inside) : Values();
    for (std::size_t row = 0; row < depth; ++row)
      inputs[row].push_back(turns ? turned[row] : load(operand, at[row], spec_.width, inside));
  }
  for (std::size_t row = 0; row < depth; ++row) compute_and_store(inputs[row], at[row], spec_.width, inside);
}

void KernelWriter::write_tiles() {
  constexpr int side = ElementwiseKernel::tile_side, passes = ElementwiseKernel::group_size / side;
  const std::size_t row_axis = spec_.rank - 2, depth = static_cast<std::size_t>(spec_.depth);
  const Value lane = k_.thread() % side, first = k_.thread() / side;
  const auto is_inside = [&](const Values& at) { return at.back() < columns_ && at[row_axis] < rows_; };
  for_each_tile(k_, count_, [&](const Value& linear) {
    const Values tile = coordinates_of(linear, divisors_);
    const auto place = [&](const Value& row, const Value& column) {
      Values at = tile;
      at[row_axis] = tile[row_axis] * side + cast(row, spec_.index);
      at.back() = tile.back() * side + cast(column, spec_.index);
      return at;
    };
    const auto other = [&](std::size_t turn) { return first + passes * turn; };
    std::vector<Values> inputs(depth);
    for (std::size_t turn = 0; turn < depth; ++turn) {
      for (std::size_t operand = 1; operand < places_.size(); ++operand) {
        const Values at = spec_.strided.has(operand) ? place(lane, other(turn)) : place(other(turn), lane);
        inputs[turn].push_back(load(operand, at, 1, is_inside(at)));
      }
    }
    // In words, with one more in each row, so that neither side meets a bank twice.
    std::map<DType, Memory> squares;
    for (std::size_t input = 0; input + 1 < places_.size(); ++input) {
      if (!spec_.strided.has(input + 1)) continue;
      const DType dtype = inputs[0][input].dtype(), bits = bits_dtype(dtype);
      const DType word = size_of(dtype) == 8 ? bits : DType::u32;
      Memory& square = squares[word];
      if (!square) square = k_.shared(word, side * (side + 1));
      for (std::size_t turn = 0; turn < depth; ++turn)
        square.store(other(turn) * (side + 1) + lane, cast(recast(inputs[turn][input], bits), word));
      k_.barrier();
      for (std::size_t turn = 0; turn < depth; ++turn)
        inputs[turn][input] = recast(cast(square.load(lane * (side + 1) + other(turn)), bits), dtype);
      k_.barrier();
    }
    for (std::size_t turn = 0; turn < depth; ++turn) {
      const Values at = place(other(turn), lane);
      compute_and_store(inputs[turn], at, 1, is_inside(at));
    }
  });
}

void KernelWriter::write_sweep() {
  for_each_tile(k_, count_, [&](const Value& linear) {
    Values at = coordinates_of(linear, divisors_);
    at.back() = at.back() * tile_columns_;
    const Value end = min(at.back() + tile_columns_, columns_);
    if (spec_.rank == 1) return write_sweep_row(at, end);
    const Value first_row = at[spec_.rank - 2] * tile_rows_;
    k_.loop(first_row, min(first_row + tile_rows_, rows_), 1, [&](const Value& row) {
      at[spec_.rank - 2] = row;
      write_sweep_row(at, end);
    });
  });
}

/// `inside` has a boolean for each element, or is null for a whole vector.
Value KernelWriter::load_unaligned(std::size_t operand, const Value& first, const Value* inside) const {
  const Memory& memory = places_[operand].memory;
  if (!spec_.strided.has(operand))
    return inside != nullptr ? memory.load_vector(first, spec_.width, *inside, 0, Alignment::element)
                             : memory.load_vector(first, spec_.width, Alignment::element);
  return vector_of(spec_.width, [&](int i) {
    const Value index = first + places_[operand].strides.back() * i;
    return inside != nullptr ? memory.load(index, extract(*inside, i), 0) : memory.load(index);
  });
}

void KernelWriter::store_unaligned(const Value& first, const Value& value, const Value* inside) {
  const Memory& memory = places_[0].memory;
  if (!spec_.strided.has(0))
    return inside != nullptr ? memory.store_vector(first, value, *inside, Alignment::element)
                             : memory.store_vector(first, value, Alignment::element);
  for (int i = 0; i < spec_.width; ++i) {
    const auto store = [&] {
      const Value index = first + places_[0].strides.back() * i;
      memory.store(index, extract(value, i));
    };
    if (inside != nullptr)
      k_.when(extract(*inside, i), store);
    else
      store();
  }
}

/// Only the loads and the store differ for the partial vector at a row's end, so the expression is written once.
void KernelWriter::write_sweep_row(Values at, const Value& end) {
  Values inputs(places_.size() - 1);
  std::vector<std::size_t> varying;
  for (std::size_t operand = 1; operand < places_.size(); ++operand) {
    if (spec_.repeated.has(operand))
      inputs[operand - 1] = places_[operand].memory.load(index_of(operand, at));
    else
      varying.push_back(operand);
  }
  k_.loop(Value(at.back()), end, spec_.width, [&](const Value& column) {
    at.back() = column;
    const auto whole_or_partial = [&](auto access) {
      k_.when(
          end - column >= spec_.width, [&] { access(nullptr); },
          [&] {
            const Value left = cast(end - column, DType::i32);
            const Value inside = iota(k_, spec_.width) < left;
            access(&inside);
          });
    };
    std::vector<Variable> loaded;
    loaded.reserve(varying.size());
    for (const std::size_t operand : varying)
      loaded.push_back(k_.variable(splat(k_.constant(places_[operand].memory.dtype(), 0), spec_.width)));
    whole_or_partial([&](const Value* inside) {
      for (std::size_t i = 0; i < varying.size(); ++i)
        loaded[i].set(load_unaligned(varying[i], index_of(varying[i], at), inside));
    });
    for (std::size_t i = 0; i < varying.size(); ++i) inputs[varying[i] - 1] = loaded[i].get();
    const Value value = evaluate(inputs, at, spec_.width);
    whole_or_partial([&](const Value* inside) { store_unaligned(index_of(0, at), value, inside); });
  });
}

}  // namespace

std::string ElementwiseKernel::key() const {
  constexpr std::string_view schedules[] = {"stream", "patch", "tile", "sweep"},
                             stretches[] = {"", ".vectors", ".tail"};
  std::string columns;
  for (std::size_t operand = 0; operand <= expression->inputs().size(); ++operand)
    columns += repeated.has(operand) ? '0' : strided.has(operand) ? 's' : '1';
  return formatted("giz.{}.{}{}x{}{}.rank{}.{}.{}{}", expression->key(), schedules[static_cast<std::size_t>(schedule)],
                   depth, width, stretches[static_cast<std::size_t>(stretch)], rank, columns, name_of(index),
                   accuracy == Accuracy::fast ? ".fast" : "");
}

Program ElementwiseKernel::build(const Target& target) const { return KernelWriter(*this, target).write(); }

}  // namespace giz::tensor
