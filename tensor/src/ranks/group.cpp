// Collectives on arrays.
#include <giz/array/group.hpp>

#include "codegen/src/support/overflow.hpp"
#include "core/src/library.hpp"
#include "core/src/ranks/ranks.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/copies.hpp"

namespace giz {
namespace {

using core::GroupCall;
using core::Ranks;
using tensor::Argument;
using Kind = plugin::Collective::Kind;

static_assert(Shape::max_rank <= core::CallNote::most_axes);

Ranks& ranks_in(const std::shared_ptr<Ranks>& ranks, std::string_view operation) {
  if (!ranks) throw_usage("{}: the Group is empty. Get one from Group::join.", operation);
  return *ranks;
}

/// A call's array, which lies on the group's device.
Argument operand(const Ranks& ranks, std::string_view operation, const Array& array) {
  const Argument x(operation, "x", array);
  if (!x->gpu.same(ranks.gpu()))
    x.refuse("is on another device than the group, which is on {}. Move it with on().", ranks.gpu().kind());
  return x;
}

GroupCall call_on(Kind kind, DType dtype, const Shape& shape, int peer = 0) {
  return {.kind = kind, .dtype = dtype, .shape = {shape.begin(), shape.end()}, .peer = peer};
}

void expect_rank_number(const Ranks& ranks, std::string_view operation, std::string_view name, int rank,
                        bool may_be_own) {
  if (rank < 0 || rank >= ranks.size() || (rank == ranks.rank() && !may_be_own))
    throw_usage("{}: `{}` is {}, but must be {} rank from 0 to {}.", operation, name, rank,
                may_be_own ? "a" : "another", ranks.size() - 1);
}

void expect_parts(const Ranks& ranks, const Argument& x) {
  x.expect_rank_at_least(1);
  if (x->shape[0] % ranks.size() != 0)
    x.refuse("has the shape {}, whose axis 0 the {} ranks do not divide. Pad it.", x->shape.to_string(), ranks.size());
}

/// Gives a new array of that shape, which the call fills from `x`.
Array exchanged(Ranks& ranks, const GroupCall& call, const Array& x, const Shape& shape) {
  const tensor::ArrayData& given = tensor::data_of(x);
  if (ranks.size() == 1) return tensor::make_array(tensor::dense_copy(call.name(), given)).reshape(shape);
  Array result = tensor::new_array(call.name(), given.gpu, given.dtype, shape);
  const bool gives = call.kind != Kind::broadcast || call.peer == ranks.rank();
  const Buffer from = !gives          ? Buffer()
                      : given.dense() ? given.from_first()
                                      : tensor::dense_copy(call.name(), given).buffer;
  ranks.submit(call, given.dtype, tensor::data_of(result).buffer, from);
  return result;
}

/// A dtype that the library lacks is reduced in 32 bits, and rounded or wrapped once.
Array reduced(Ranks& ranks, Kind kind, const Array& x, const Shape& shape, Reduce reduce) {
  static_assert(static_cast<int>(Reduce::min) == static_cast<int>(plugin::Collective::Reduction::min));
  const tensor::ArrayData& given = tensor::data_of(x);
  GroupCall call = call_on(kind, given.dtype, given.shape);
  if (reduce > Reduce::min)
    throw_usage("{}: `reduce` is {}, which is no Reduce.", call.name(), static_cast<int>(reduce));
  call.reduction = static_cast<plugin::Collective::Reduction>(reduce);
  if (ranks.size() == 1 || ranks.reduces(given.dtype)) return exchanged(ranks, call, x, shape);
  return exchanged(ranks, call, x.cast(is_float(given.dtype) ? DType::f32 : DType::i32), shape).cast(given.dtype);
}

}  // namespace

Group Group::join(const Gpu& gpu, const Joining& joining) {
  constexpr double longest_timeout = 1e9;
  if (!(joining.timeout_seconds > 0))
    throw_usage("Group::join: `timeout_seconds` is {}, but must be positive.", joining.timeout_seconds);
  Group group;
  group.ranks_ =
      std::make_shared<Ranks>(gpu, static_cast<std::int64_t>(1e9 * std::min(joining.timeout_seconds, longest_timeout)));
  return group;
}

int Group::rank() const { return ranks_in(ranks_, "rank").rank(); }
int Group::size() const { return ranks_in(ranks_, "size").size(); }

Array Group::all_reduce(const Array& x, Reduce reduce) const {
  Ranks& ranks = ranks_in(ranks_, "all_reduce");
  return reduced(ranks, Kind::all_reduce, x, operand(ranks, "all_reduce", x)->shape, reduce);
}

Array Group::reduce_scatter(const Array& x, Reduce reduce) const {
  Ranks& ranks = ranks_in(ranks_, "reduce_scatter");
  const Argument given = operand(ranks, "reduce_scatter", x);
  expect_parts(ranks, given);
  Shape part = given->shape;
  part[0] /= ranks.size();
  return reduced(ranks, Kind::reduce_scatter, x, part, reduce);
}

Array Group::all_gather(const Array& x) const {
  Ranks& ranks = ranks_in(ranks_, "all_gather");
  const Argument given = operand(ranks, "all_gather", x);
  Shape whole = given->shape;
  if (whole.empty()) whole.push_back(1);
  if (multiply_overflows(whole[0], ranks.size(), whole[0])) given.refuse("makes axis 0 too long to count in 63 bits.");
  return exchanged(ranks, call_on(Kind::all_gather, given->dtype, given->shape), x, whole);
}

Array Group::all_to_all(const Array& x) const {
  Ranks& ranks = ranks_in(ranks_, "all_to_all");
  const Argument given = operand(ranks, "all_to_all", x);
  expect_parts(ranks, given);
  return exchanged(ranks, call_on(Kind::all_to_all, given->dtype, given->shape), x, given->shape);
}

Array Group::broadcast(const Array& x, int root) const {
  Ranks& ranks = ranks_in(ranks_, "broadcast");
  const Argument given = operand(ranks, "broadcast", x);
  expect_rank_number(ranks, "broadcast", "root", root, true);
  return exchanged(ranks, call_on(Kind::broadcast, given->dtype, given->shape, root), x, given->shape);
}

void Group::send(const Array& x, int to) const {
  Ranks& ranks = ranks_in(ranks_, "send");
  const Argument given = operand(ranks, "send", x);
  expect_rank_number(ranks, "send", "to", to, false);
  ranks.submit(call_on(Kind::send, given->dtype, given->shape, to), given->dtype, {}, x.contiguous().buffer());
}

Array Group::receive(DType dtype, Shape shape, int from) const {
  Ranks& ranks = ranks_in(ranks_, "receive");
  expect_rank_number(ranks, "receive", "from", from, false);
  Array result = tensor::new_array("receive", ranks.gpu(), dtype, shape);
  ranks.submit(call_on(Kind::receive, dtype, shape, from), dtype, tensor::data_of(result).buffer, {});
  return result;
}

void Group::barrier() const {
  Ranks& ranks = ranks_in(ranks_, "barrier");
  const Gpu& gpu = ranks.gpu();
  if (ranks.size() > 1)
    static_cast<void>(
        exchanged(ranks, {.dtype = DType::i32, .is_barrier = true}, Array::full(gpu, DType::i32, {1}, 0), {1}));
  if (!library::is_recording(gpu)) gpu.queue().sync();
}

}  // namespace giz
