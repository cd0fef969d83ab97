#include "tensor/src/product/fused_output.hpp"

#include <algorithm>
#include <map>

#include "tensor/src/array/data.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product {

tiles::ScaleMatrix declare_scales(Builder& k, ParameterList<Call>& list, Side side,
                                  const std::optional<KernelRoutes>& routes) {
  const auto of = [side](const Call& call) -> const QuantizedData& { return *call.problem.operand(side).scaled; };
  const auto number = [&](auto get) { return list.scalar(k, DType::i32, get); };
  const auto rows = side == Side::left ? &Sizes::m : &Sizes::n;
  return {.memory = list.input(k, DType::f32, [of](const Call& call) { return data_of(of(call).scales).from_first(); }),
          .rows = number([rows](const Call& call) { return call.problem.sizes.*rows; }),
          .in_row = number([of](const Call& call) { return data_of(of(call).scales).size(-1); }),
          .block_rows = list.divisor(k, [of](const Call& call) { return of(call).block_rows; }),
          .gather = side == Side::left && routes ? routes->gather : nullptr};
}

FusedOutput::FusedOutput(Builder& k, ParameterList<Call>& list, const Epilogue& epilogue,
                         const std::optional<KernelRoutes>& routes)
    : k_(k), epilogue_(epilogue) {
  const auto size = [&](DType type, auto get) {
    return list.scalar(k, type, [get](const Call& call) { return std::invoke(get, call.problem.sizes); });
  };
  batches_ = size(DType::i32, &Sizes::batches);
  matrix_ = {.memory = list.output(k, epilogue.result, [](const Call& call) { return call.result; }),
             .m = size(DType::i32, &Sizes::m),
             .n = size(DType::i32, &Sizes::n),
             .pitch = size(DType::i64, &Sizes::n),
             .alignment = epilogue.aligned ? Alignment::vector : Alignment::element,
             .batches = tiles::Axis{batches_, size(DType::i64, [](const Sizes& sizes) { return sizes.m * sizes.n; })}};
  if (epilogue.batches_across) {
    matrix_.pitch = size(DType::i64, [](const Sizes& sizes) { return sizes.batches * sizes.n; });
    matrix_.batches = {batches_, size(DType::i64, &Sizes::n)};
  }
  if (routes) {
    matrix_.batches.reset();
    matrix_.scatter = routes->scatter;
  }
  if (epilogue.scales_rows) row_scales_ = declare_scales(k, list, Side::left, routes);
  if (epilogue.scales_columns) column_scales_ = declare_scales(k, list, Side::right, routes);

  const auto declare_input = [&](DType type) -> Input {
    const std::size_t at = inputs_.size() + (bias_ ? 1 : 0);
    return {list.input(k, type, [at](const Call& call) { return call.problem.inputs[at].buffer; }),
            list.scalar(k, DType::i64, [at](const Call& call) { return call.problem.inputs[at].row_stride; })};
  };
  if (epilogue.bias) bias_ = declare_input(*epilogue.bias);
  if (epilogue.then == nullptr) return;
  std::for_each(epilogue.then->inputs().begin() + epilogue.matrices, epilogue.then->inputs().end(),
                [&](DType type) { inputs_.push_back(declare_input(type)); });
  for (const DType type : epilogue.then->parameters()) {
    const std::size_t at = parameters_.size();
    parameters_.push_back(list.scalar(k, type, [at](const Call& call) { return call.problem.parameters[at]; }));
  }
}

Value FusedOutput::load_run(const Memory& memory, const Value& row_start, const Value& has_row, const Value& column,
                            int offset, int elements) const {
  const Value index = row_start + widened(column) + offset;
  const Value inside = has_row && matrix_.has_columns(k_, column + offset, elements);
  return memory.load_vector(index, elements, inside, 0, matrix_.alignment_of(elements));
}

Value FusedOutput::with_batch(const Value& start, const Value& batch) const {
  return epilogue_.batches_across ? start + widened(batch * matrix_.n) : start;
}

int FusedOutput::input_count() const {
  return static_cast<int>(inputs_.size()) + (bias_ ? 1 : 0) + (row_scales_ ? 1 : 0) + (column_scales_ ? 1 : 0);
}

FusedOutput::Inputs FusedOutput::read_columns(const Value& batch, const Value& column, int offset, int elements) const {
  Inputs values;
  for (int half = 0; half < epilogue_.matrices; ++half) {
    if (const std::optional<tiles::ScaleMatrix>& scales = column_scales_) {
      const Value matrix = batch * epilogue_.matrices + half;
      values.push_back(vector_of(elements, [&, &own = *scales](int at) {
        return own.memory.load(own.start(matrix, column + (offset + at)));
      }));
    }
    if (!bias_) continue;
    const Value in_expert = widened(matrix_.n) * half, always = k_.constant(DType::boolean, true);
    const Value start = matrix_.scatter ? widened(batch) * bias_->row_stride + in_expert : with_batch(in_expert, batch);
    values.push_back(load_run(bias_->memory, start, always, column, offset, elements));
  }
  return values;
}

std::vector<FusedOutput::Inputs> FusedOutput::read(const Value& batch, const Value& row, const Value& column,
                                                   List<TilePosition> offsets, int elements) const {
  std::map<int, Inputs> of_columns;
  std::map<int, Value> scales_of_rows, stored_rows;
  std::vector<Inputs> all;
  for (const auto [down, across] : offsets) {
    if (!of_columns.contains(across)) of_columns[across] = read_columns(batch, column, across, elements);
    if (!stored_rows.contains(down)) {
      stored_rows[down] = matrix_.scatter && !inputs_.empty() ? matrix_.scatter(row + down) : row + down;
      if (row_scales_) scales_of_rows[down] = row_scales_->memory.load(row_scales_->start(batch & 0, row + down));
    }
    Inputs& values = all.emplace_back(of_columns[across]);
    if (row_scales_) values.push_back(scales_of_rows[down]);
    for (std::uint64_t row_values = epilogue_.row_values; const Input& input : inputs_) {
      const Value row_start = widened(stored_rows[down]) * input.row_stride, has_row = row + down < matrix_.m;
      values.push_back((row_values & 1) != 0
                           ? input.memory.load(row_start, has_row, 0)
                           : load_run(input.memory, with_batch(row_start, batch), has_row, column, across, elements));
      row_values >>= 1;
    }
  }
  return all;
}

Value FusedOutput::apply(const Inputs& inputs, List<Value> sums) const {
  std::vector<Value> values(sums.begin(), sums.end());
  const auto further = inputs.end() - std::ssize(inputs_);
  for (auto input = inputs.begin(); Value & sum : values) {
    // One scale alone might take the sum out of range.
    if (column_scales_) sum = sum * (row_scales_ ? *input++ * *(further - 1) : *input++);
    if (row_scales_ && !column_scales_) sum = sum * *(further - 1);
    if (bias_) sum = sum + cast(*input++, sum.dtype());
  }
  if (epilogue_.then == nullptr) return values[0];
  values.insert(values.end(), further, inputs.end());
  return splat(epilogue_.then->evaluate(k_, values, epilogue_.accuracy, parameters_), sums[0].elements());
}

}  // namespace giz::tensor::product
