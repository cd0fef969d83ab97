// The parameters, tiles, masks and running softmax that the schedules of attention share.
#include "tensor/src/attention/frame.hpp"

#include <giz/kernel/math.hpp>

#include <numbers>
#include <utility>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/shapes.hpp"

namespace giz::tensor::attention {

using enum DType;

Heads::Heads(Builder& k, DType dtype)
    : memory(k.input(dtype)), batch_stride(k.scalar(i64)), head_stride(k.scalar(i64)), position_stride(k.scalar(i64)) {}

Value Heads::start(const Value& batch, const Value& head, const Value& position) const {
  const Value of_batch = batch * batch_stride, of_head = of_batch + head * head_stride;
  return of_head + cast(position, i64) * position_stride;
}

Frame::Frame(Builder& k, const Form& form, const Tiling& tiling)
    : k_(k),
      form_(form),
      tiling_(tiling),
      output_(k.output(form.dtype)),
      records_(k.output(f32)),
      q_(k, form.dtype),
      keys_(k, form.dtype),
      values_(k, form.dtype),
      group_(k, i32),
      key_heads_(k.scalar(i64)),
      query_count_(k.scalar(i32)),
      key_count_(k.scalar(i32)),
      depth_(k.scalar(i32)),
      splits_(k.scalar(i32)),
      causal_(k.scalar(boolean)),
      scale_(k.scalar(f32)),
      first_tile_(k.scalar(i64)) {
  if (form.mask != MaskKind::none) {
    mask_.emplace(k, form.mask == MaskKind::boolean ? boolean : form.dtype);
    mask_key_stride_ = k.scalar(i64);
  }
  if (form.has_lengths) {
    lengths_ = k.input(i32);
    length_stride_ = k.scalar(i64);
  }
  if (in_base_two()) scale_ = scale_ * std::numbers::log2e;
  find_tile();
  k.await_grid();
  find_keys();
}

void Frame::launch(const Kernel& kernel, const Tiling& tiling, const Problem& problem, std::int64_t splits,
                   const Buffer& records) {
  const ArrayData &q = problem.q, &k = problem.k;
  std::vector<Buffer> buffers = {problem.output.buffer, records};
  std::vector<Scalar> scalars;
  buffers.reserve(7);
  scalars.reserve(25);
  const auto append_heads = [&](const ArrayData& array, const Strides& strides) {
    buffers.push_back(array.from_first());
    scalars.insert(scalars.end(), {strides[0], strides[1], strides[2]});
  };
  for (const ArrayData* array : {&q, &k, &problem.v}) append_heads(*array, array->strides);
  Divisor::append_arguments(scalars, i32, problem.group());
  scalars.insert(scalars.end(), {k.size(1), q.size(2), k.size(2), q.size(3), splits, problem.causal, problem.scale});
  const std::size_t first_tile_at = scalars.size();
  scalars.emplace_back(0);
  if (problem.mask != nullptr) {
    const Strides strides = broadcast_strides(*problem.mask, {q.size(0), q.size(1), q.size(2), k.size(2)});
    append_heads(*problem.mask, strides);
    scalars.emplace_back(strides[3]);
  }
  if (problem.key_lengths != nullptr) {
    buffers.push_back(problem.key_lengths->from_first());
    scalars.emplace_back(problem.key_lengths->stride(0));
  }

  const std::int64_t tiles = k.size(0) * k.size(1) * ceil_div(problem.rows(), tiling.rows) * splits;
  for (std::int64_t done = 0; done < tiles;) {
    const std::int64_t blocks = blocks_for(q.gpu.target(), tiles - done);
    scalars[first_tile_at] = done;
    q.gpu.run(kernel, blocks, tiling.threads, buffers, scalars);
    done += blocks;
  }
}

void Frame::find_tile() {
  Value rest = first_tile_ + cast(k_.block(), i64);
  const auto take_digit = [&](const Value& count) {
    const Value base = cast(count, i64), above = rest / base;
    return std::exchange(rest, above) - above * base;
  };
  last_row_ = query_count_ * group_.size() - 1;
  const Value last_tile = last_row_ / tiling_.rows;
  split_ = cast(take_digit(splits_), i32);
  // The last rows go first: under causality they have the most keys, and short tiles are better left for the end.
  first_row_ = (last_tile - cast(take_digit(last_tile + 1), i32)) * tiling_.rows;
  key_head_ = take_digit(key_heads_);
  batch_ = rest;
}

Value Frame::checked_length() {
  if (!form_.has_lengths) return key_count_;
  const Value length = lengths_.load(batch_ * length_stride_);
  const Value valid = cast(length, u32) <= cast(key_count_, u32);
  k_.require(valid, "sdpa: one of `key_lengths` is negative, or above the number of keys");
  return select(valid, length, 0);
}

Value Frame::seen_by(const Value& query) const { return length_ - select(causal_, query_count_ - 1 - query, 0); }

void Frame::find_keys() {
  length_ = checked_length();
  // The splits share the keys that are there, so a cache that is nearly empty is still spread over all of them.
  const Value seen = max(seen_by(group_.quotient(min(first_row_ + (tiling_.rows - 1), last_row_))), 0);
  const Value step = splits_ * tiling_.keys, share = (seen + step - 1) / step * tiling_.keys;
  key_begin_ = split_ * share;
  key_end_ = min(key_begin_ + share, seen);
  seen_by_all_ = mask_ ? key_begin_ : min(seen_by(group_.quotient(first_row_)), key_end_);
}

Value Frame::start_of(const Heads& heads, const Value& key) const { return heads.start(batch_, key_head_, key); }

Row Frame::row(const Value& in_tile) const {
  const Value wanted = first_row_ + in_tile, row = min(wanted, last_row_), query = group_.quotient(row);
  const Value group = cast(group_.size(), i64), first_head = key_head_ * group;
  const Value head = first_head + cast(row - query * group_.size(), i64);
  const Value first_token = batch_ * cast(query_count_, i64), token = first_token + cast(query, i64);
  return {.inside = wanted <= last_row_,
          .query_start = q_.start(batch_, head, query),
          .mask_start = mask_ ? mask_->start(batch_, head, query) : Value(),
          .number = token * key_heads_ * group + head,
          .key_end = min(seen_by(query), key_end_)};
}

Value Frame::needs_mask(const Value& first_key) const { return first_key + tiling_.keys > seen_by_all_; }

Value Frame::masked(const Row& row, const Value& first_key, int step, const Value& score) const {
  const Value seen = row.key_end - first_key > step;
  if (!mask_) return select(seen, score, hidden);
  const Value first = row.mask_start + cast(first_key, i64) * mask_key_stride_;
  const Value entry = mask_->memory.load(first + mask_key_stride_ * step, seen, 0);
  return form_.mask == MaskKind::boolean ? select(entry, score, hidden)
                                         : select(seen, score + cast(entry, f32), hidden);
}

Value Frame::weight(const Value& score, const Value& peak) const {
  const Value below = score - select(peak == hidden, 0, peak);
  if (in_base_two()) return fast_exp2(below);
  return form_.fast ? fast_exp(below) : exp(below);
}

void Frame::store(const Row& row, const std::vector<Sums>& parts, const Value& peak, const Value& total) const {
  const auto store_parts = [&](const Memory& memory, const Value& start, const auto& finish) {
    for (const auto& [column, sums] : parts) {
      const Value at = start + cast(column, i64), result = finish(sums);
      memory.store_vector(at, result, row.inside && column < depth_);
    }
  };
  k_.when(
      splits_ == 1,
      [&] {
        const Value sees_nothing = total == 0, inverse = 1 / total;
        store_parts(output_, row.number * cast(depth_, i64), [&](const Value& sums) {
          return cast(select(sees_nothing, 0, form_.fast ? sums * inverse : sums / total), form_.dtype);
        });
      },
      [&] {
        const Value first_record = row.number * cast(splits_, i64), record = first_record + cast(split_, i64);
        const Value start = record * cast(depth_ + record_tail, i64), tail = start + cast(depth_, i64);
        store_parts(records_, start, [](const Value& sums) { return sums; });
        const Value summary = pack({in_base_two() ? peak * std::numbers::ln2 : peak, total});
        records_.store_vector(tail, summary, row.inside && parts[0].column == 0);
      });
}

RunningSoftmax::RunningSoftmax(Builder& k, const Frame& frame, int rows)
    : frame_(frame),
      peak_(k.variable(splat(k.constant(f32, hidden), rows))),
      total_(k.variable(splat(k.constant(f32, 0), rows))) {}

Value RunningSoftmax::raise(const Value& greatest) const {
  const Value before = peak(), after = max(before, greatest);
  Value factor = frame_.weight(before, after);
  peak_.set(after);
  total_.set(total_ * factor);
  return factor;
}

Value folded(Value vector, Value (*join)(Operand, Operand)) {
  for (int half = vector.elements() / 2; half > 0; half /= 2) {
    const Value low = extract(vector, 0, half);
    vector = join(low, extract(vector, half, half));
  }
  return vector;
}

}  // namespace giz::tensor::attention
