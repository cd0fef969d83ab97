#include "tensor/src/product/fused_output.hpp"

#include <algorithm>
#include <map>

#include "tile/src/support/coordinates.hpp"

namespace giz::tensor::product {

FusedOutput::FusedOutput(Builder& k, ParameterList<Call>& list, const Epilogue& epilogue, DType dtype, DType stored)
    : k_(k), epilogue_(epilogue) {
  const auto size = [&](DType type, auto get) {
    return list.scalar(k, type, [get](const Call& call) { return std::invoke(get, call.problem.sizes); });
  };
  batches_ = size(DType::i32, &Sizes::batches);
  matrix_ = {.memory = list.output(k, stored, [](const Call& call) { return call.result; }),
             .m = size(DType::i32, &Sizes::m),
             .n = size(DType::i32, &Sizes::n),
             .pitch = size(DType::i64, &Sizes::n),
             .alignment = epilogue.aligned ? Alignment::vector : Alignment::element,
             .batches = tiles::Axis{batches_, size(DType::i64, [](const Sizes& sizes) { return sizes.m * sizes.n; })}};

  const auto add_input = [&](DType type) {
    const std::size_t at = inputs_.size();
    inputs_.push_back(
        {list.input(k, type, [at](const Call& call) { return call.problem.inputs[at].buffer; }),
         list.scalar(k, DType::i64, [at](const Call& call) { return call.problem.inputs[at].row_stride; })});
  };
  if (epilogue.has_bias) add_input(dtype);
  if (epilogue.then == nullptr) return;
  std::for_each(epilogue.then->inputs().begin() + epilogue.matrices, epilogue.then->inputs().end(), add_input);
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

std::vector<FusedOutput::Inputs> FusedOutput::read(const Value& row, const Value& column, List<TilePosition> offsets,
                                                   int elements) const {
  const Value always = k_.constant(DType::boolean, true);
  std::map<int, Inputs> biases_of_column;
  std::vector<Inputs> all;
  for (const auto [down, across] : offsets) {
    auto input = inputs_.begin();
    Inputs& biases = biases_of_column[across];
    if (epilogue_.has_bias) {
      for (auto half = std::ssize(biases); half < epilogue_.matrices; ++half)
        biases.push_back(load_run(input->memory, widened(matrix_.n) * half, always, column, across, elements));
      ++input;
    }
    Inputs& values = all.emplace_back(biases);
    for (std::uint64_t row_values = epilogue_.row_values; input != inputs_.end(); ++input, row_values >>= 1) {
      const Value row_start = widened(row + down) * input->row_stride, has_row = row + down < matrix_.m;
      values.push_back((row_values & 1) != 0 ? input->memory.load(row_start, has_row, 0)
                                             : load_run(input->memory, row_start, has_row, column, across, elements));
    }
  }
  return all;
}

Value FusedOutput::apply(const Inputs& inputs, List<Value> sums) const {
  std::vector<Value> values(sums.begin(), sums.end());
  auto input = inputs.begin();
  if (epilogue_.has_bias)
    for (Value& sum : values) sum = sum + cast(*input++, DType::f32);
  if (epilogue_.then == nullptr) return values[0];
  values.insert(values.end(), input, inputs.end());
  return splat(epilogue_.then->evaluate(k_, values, epilogue_.accuracy, parameters_), sums[0].elements());
}

void FusedOutput::finish_and_store(const Value& batch, const Value& row, const Value& column, List<Value> sums) const {
  matrix_.store(k_, batch, row, column, apply(read(row, column, {TilePosition{}}, sums[0].elements()).front(), sums));
}

}  // namespace giz::tensor::product
