#include "tensor/src/product/parameters.hpp"

#include <algorithm>

#include "tensor/src/array/data.hpp"

namespace giz::tensor::product {

std::vector<tiles::WindowAxis> declare_windows(Builder& k, ParameterList<Call>& list, int rank) {
  std::vector<tiles::WindowAxis> axes;
  while (std::ssize(axes) < rank) {
    const auto number = [&, at = axes.size()](std::int64_t WindowAxis::* field) {
      return list.scalar(k, DType::i32, [=](const Call& call) { return call.problem.windows[at].*field; });
    };
    axes.push_back({number(&WindowAxis::inputs), number(&WindowAxis::outputs), number(&WindowAxis::taps),
                    number(&WindowAxis::origin), number(&WindowAxis::stride), number(&WindowAxis::step)});
  }
  return axes;
}

KernelParameters::KernelParameters(Builder& builder, const KernelSpec& spec, const Tiling& tiling, Reading of_right)
    : routes_(spec.grouped ? std::optional(KernelRoutes(builder, list_, tiling)) : std::nullopt),
      output(builder, list_, spec.epilogue, routes_),
      m(output.matrix().m),
      n(output.matrix().n),
      k(list_.scalar(builder, DType::i32, [](const Call& call) { return call.problem.sizes.k; })),
      k_(builder),
      spec_(spec),
      tiles_(declare_tiles(tiling)) {
  const Value inner_batches =
      list_.scalar(builder, DType::i32, [](const Call& call) { return call.problem.inner_batches; });
  left = declare_operand(Side::left, inner_batches, Reading::late);
  if (routes_) of_right = Reading::late;
  right = declare_operand(Side::right, inner_batches, of_right);
  if (spec.format.bits != 0) declare_blocks(of_right);
  if (spec.decomposition != Decomposition::data_parallel) declare_cuts(tiling);
  if (spec.promoting) declare_promotion(*spec.promoting);
  if (routes_) {
    if (spec.left.gathered) left.gather = routes_->gather;
    cuts_ = std::make_unique<tiles::GroupedScheduler>(builder, tiling, routes_->slabs, n * spec.epilogue.matrices, k);
  }
  if (spec.window_rank == 0) {
    left_source_ = std::make_unique<tiles::DenseSource>(builder, left);
    return;
  }
  const Value channels = list_.scalar(builder, DType::i32, [](const Call& call) { return call.problem.left.k; });
  left_source_ = std::make_unique<tiles::Im2colSource>(
      tiles::Images{left.memory, m, channels, cast(left.pitch, DType::i32),
                    declare_windows(builder, list_, spec.window_rank), left.alignment});
}

ParameterList<Call> KernelParameters::list_for(const KernelSpec& spec, const Tiling& tiling) {
  Builder unfinished("parameters", 1);
  return KernelParameters(unfinished, spec, tiling).list_;
}

Matrix KernelParameters::declare_operand(Side side, const Value& inner_batches, Reading reading) {
  const auto of_operand = [side](auto get) {
    return [side, get](const Call& call) { return std::invoke(get, call.problem.operand(side)); };
  };
  const auto axis = [&](int at) {
    const auto size = [at](const Matrices& operand) { return operand.batch_sizes[at]; };
    const auto stride = [at](const Matrices& operand) { return operand.batch_strides[at]; };
    return tiles::Axis{list_.scalar(k_, DType::i32, of_operand(size)),
                       list_.scalar(k_, DType::i64, of_operand(stride))};
  };
  const bool is_dense = side == Side::left || spec_.format.bits == 0;
  const DType dtype = side == Side::left ? spec_.dtype : spec_.right_dtype;
  return {.memory = is_dense ? list_.input(k_, dtype, of_operand(&Matrices::buffer), reading) : Memory(),
          .rows = side == Side::left ? m : n,
          .k = k,
          .pitch = list_.scalar(k_, DType::i64, of_operand(&Matrices::pitch)),
          .major = spec_.layout(side).major,
          .alignment = spec_.layout(side).alignment,
          .batches = tiles::Batches{axis(0), axis(1), inner_batches}};
}

std::unique_ptr<tiles::Scheduler> KernelParameters::declare_tiles(const Tiling& tiling) {
  const tiles::Extents extents = {m, n * spec_.epilogue.matrices, k, output.batches()};
  if (!spec_.trimmed) return std::make_unique<tiles::TileScheduler>(k_, tiling, extents);
  const Value rows = list_.scalar(k_, DType::i32, [](const Call& call) { return call.trim.rows; });
  const Value columns = list_.scalar(k_, DType::i32, [](const Call& call) { return call.trim.columns; });
  return std::make_unique<TrimmedScheduler>(k_, tiling, extents, rows, columns);
}

void KernelParameters::declare_blocks(Reading reading) {
  const auto part = [&](DType dtype, Array QuantizedData::* array) {
    const auto get = [array](const Call& call) { return data_of(call.problem.right.packed->*array).from_first(); };
    return list_.input(k_, dtype, get, reading);
  };
  BlockMatrix::Buffers buffers = declare_buffers(spec_.format, part);
  if (spec_.format.scaling == tiles::Scaling::blocks)
    buffers.block_rows = list_.divisor(k_, [](const Call& call) { return call.problem.right.packed->block_rows; });
  packed_.emplace(k_, spec_.format, spec_.dtype, buffers, k);

  const auto words_in_row = [format = spec_.format](const Call& call) {
    return format.words_in_row(call.problem.sizes.k);
  };
  const Value in_row = list_.scalar(k_, DType::i32, words_in_row);
  const auto stride_of = [&](int matrices) {
    return list_.scalar(k_, DType::i64,
                        [=](const Call& call) { return words_in_row(call) * call.problem.sizes.n * matrices; });
  };
  tiles::Batches batches = right.batches.value_or(tiles::Batches());
  batches.outer.stride = stride_of(spec_.epilogue.matrices);
  batches.inner.stride = stride_of(1);
  words_ = {.memory = buffers.words, .rows = n, .k = in_row, .pitch = in_row, .batches = batches};
}

void KernelParameters::declare_cuts(const Tiling& tiling) {
  const auto cut = [&](std::int64_t Cuts::* field) {
    return list_.scalar(k_, DType::i32, [field](const Call& call) { return call.cuts.*field; });
  };
  const Value steps = cut(&Cuts::steps);
  if (spec_.decomposition == Decomposition::stream_k) {
    cuts_ =
        std::make_unique<tiles::StreamKScheduler>(k_, tiling, tiles::Extents{m, n * spec_.epilogue.matrices, k}, steps);
    return;
  }
  if (spec_.decomposition == Decomposition::serial_k) {
    cuts_ = std::make_unique<tiles::SerialKScheduler>(k_, *tiles_, k, steps);
    return;
  }
  const Value k_begin = cut(&Cuts::k_begin);
  cuts_ = std::make_unique<tiles::SplitKScheduler>(*tiles_, k_begin, cut(&Cuts::k_end), steps);
}

void KernelParameters::declare_promotion(const Promoting& promoting) {
  const auto scales = [&](Side side, int group, int shared_rows) -> std::optional<tiles::Promotion::Scales> {
    if (group == 0) return std::nullopt;
    return tiles::Promotion::Scales{declare_scales(k_, list_, side, routes_), group, shared_rows};
  };
  promotion_ = {scales(Side::left, promoting.left_group, 1),
                scales(Side::right, promoting.right_group, promoting.right_rows)};
}

std::optional<tiles::Promotion> KernelParameters::promotion(int run) const {
  std::optional<tiles::Promotion> interleaved = promotion_;
  if (interleaved) interleaved->interleave = interleave(run);
  return interleaved;
}

const tiles::Scheduler& KernelParameters::scheduler() const { return cuts_ ? *cuts_ : *tiles_; }

Matrix KernelParameters::right_in_runs(int run) const {
  Matrix matrix = right;
  matrix.interleave = interleave(run);
  return matrix;
}

tiles::Output KernelParameters::output_in_runs(int run) const {
  tiles::Output matrix = output.matrix();
  matrix.interleave = interleave(run);
  return matrix;
}

std::unique_ptr<tiles::Source> KernelParameters::source_of(const Matrix& weights) const {
  if (packed_) return std::make_unique<tiles::BlockSource>(weights, *packed_);
  // The mainloops for f32 widen whatever they read.
  if (spec_.converts() && spec_.dtype != DType::f32)
    return std::make_unique<tiles::ConvertedSource>(tiles::DenseSource(k_, weights), spec_.dtype);
  return std::make_unique<tiles::DenseSource>(k_, weights);
}

std::unique_ptr<tiles::Loader> KernelParameters::thread_loader(const tiles::AddressedSource& source, Side side) const {
  if (source.aligned_run() * size_of(source.dtype()) >= least_copy_bytes)
    return std::make_unique<tiles::CopyLoader>(k_, source, tiles_->tiling(), side);
  return std::make_unique<tiles::RegisterLoader>(k_, source, tiles_->tiling(), side);
}

std::unique_ptr<tiles::Epilogue> KernelParameters::direct_epilogue(int run) const {
  if (!spec_.splits_k()) return std::make_unique<tiles::DirectEpilogue>(k_, output_in_runs(run), output);
  return std::make_unique<tiles::PartialSums>(k_, output.matrix().memory, tiles::Extents{m, n, k, output.batches()},
                                              interleave(run));
}

}  // namespace giz::tensor::product
