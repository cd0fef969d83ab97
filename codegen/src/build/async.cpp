// The async tier: copies, arrival barriers, tiled views, clusters and register budgets.
#include "codegen/src/build/writer.hpp"
#include "codegen/src/ir/constants.hpp"

namespace giz {
namespace {

using detail::Access;
using detail::Site;
using ir::Op;

ir::Id i32_operand(const Site& site, const Operand& operand) { return site.id(site.value(operand, DType::i32)); }

void need_cluster(const Site& site) {
  if (site.module().cluster == 1) site.fail("the kernel has no cluster. Call set_cluster first");
}

ir::Extent extent_of(const Site& site, const Operand& operand) {
  if (const Scalar* number = Access::number(operand)) {
    if (!number->fits(DType::i64)) site.fail("the number {} is no size or stride", number->to_string());
    return {.constant = static_cast<std::int64_t>(number->bits(DType::i64))};
  }
  const ir::Id row = site.id(Access::value(operand));
  const ir::Instruction& source = site.module().instructions[row];
  const bool counts = source.type.elements == 1 && ir::dtypes::counters.has(source.type.dtype);
  if (const auto number = ir::constant_of(site.module().view(), row); number && counts) return {.constant = *number};
  if (source.op != Op::scalar) site.fail("a size or stride must be a number or a scalar parameter, as it was declared");
  return {.scalar = site.module().operands[source.first_operand]};
}

}  // namespace

void Builder::copy_async(const Memory& shared, Operand to, const Memory& buffer, Operand from, int elements,
                         Operand when) {
  const Site site("copy_async", writer_, Access::location(to));
  site.emit(Op::copy_async, {},
            {site.id(shared), site.id(site.index(to)), site.id(buffer), site.id(site.index(from)),
             site.id(site.value(when, DType::boolean))},
            elements * size_of(buffer.dtype()));
}

void Builder::commit_copies(Location location) { Site("commit_copies", writer_, location).emit(Op::commit_copies, {}); }

void Builder::await_copies(int pending, Location location) {
  Site("await_copies", writer_, location).emit(Op::await_copies, {}, {}, pending);
}

void Builder::publish_shared(Location location) {
  Site("publish_shared", writer_, location).emit(Op::publish_shared, {});
}

void Builder::barrier_among(int threads, Location location) {
  const Site site("barrier_among", writer_, location);
  site.need(&Target::has_roles, "has_roles");
  if (threads % writer_->target->subgroup_size != 0)
    site.fail("{} threads are not whole subgroups of {}", threads, writer_->target->subgroup_size);
  site.emit(Op::barrier_among, {}, {}, threads);
}

void Builder::set_registers(int count, Location location) {
  const Site site("set_registers", writer_, location);
  site.need(&Target::has_register_budgets, "has_register_budgets");
  if (site.module().threads % (4 * writer_->target->subgroup_size) != 0)
    site.fail("the workgroup must be a multiple of four subgroups");
  site.emit(Op::set_registers, {}, {}, count);
}

void Builder::set_cluster(int size, Location location) {
  const Site site("set_cluster", writer_, location);
  const int largest = writer_->target ? writer_->target->max_cluster : 1;
  if (size < 1 || size > largest) site.fail("`size` is {}, but the Builder's Target takes from 1 to {}", size, largest);
  site.module().cluster = size;
}

void Builder::cluster_barrier(Location location) {
  const Site site("cluster_barrier", writer_, location);
  site.emit(site.module().cluster > 1 ? Op::cluster_barrier : Op::barrier, {});
}

void ArrivalBarriers::arrive(Operand which) const {
  const Site site("arrive", handle_.writer, Access::location(which));
  site.emit(Op::arrive, {}, {site.id(*this), i32_operand(site, which)});
}

void ArrivalBarriers::arrive_expecting(Operand which, std::int64_t bytes) const {
  const Site site("arrive_expecting", handle_.writer, Access::location(which));
  site.emit(Op::arrive_expecting, {}, {site.id(*this), i32_operand(site, which)}, bytes);
}

void ArrivalBarriers::arrive_at(Operand which, Operand rank) const {
  const Site site("arrive_at", handle_.writer, Access::location(which));
  need_cluster(site);
  site.emit(Op::arrive_at, {}, {site.id(*this), i32_operand(site, which), i32_operand(site, rank)});
}

void ArrivalBarriers::await_phase(Operand which, Operand parity) const {
  const Site site("await_phase", handle_.writer, Access::location(which));
  site.emit(Op::await_phase, {}, {site.id(*this), i32_operand(site, which), i32_operand(site, parity)});
}

TiledView Builder::tiled_view(const Memory& buffer, List<Operand> sizes, List<Operand> strides, List<int> box,
                              Swizzle swizzle, Location location) {
  const Site site("tiled_view", writer_, location);
  site.need(&Target::has_tma, "has_tma");
  const std::size_t rank = sizes.size();
  if (rank > ir::max_view_rank || strides.size() + 1 != rank || box.size() != rank) {
    site.fail("it has {} sizes, {} strides and {} box sizes, but needs N, N - 1 and N, for an N from 1 to {}", rank,
              strides.size(), box.size(), ir::max_view_rank);
  }
  ir::TiledView view = {site.id(buffer), static_cast<std::int32_t>(rank), static_cast<std::int32_t>(swizzle)};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    view.box[axis] = box[axis];
    view.sizes[axis] = extent_of(site, sizes[axis]);
    view.strides[axis] = axis + 1 < rank ? extent_of(site, strides[axis]) : ir::Extent{.constant = 1};
  }
  site.check(ir::check_view(site.module().view(), view));
  site.module().views.push_back(view);
  return Access::make<TiledView>(site.handle(static_cast<ir::Id>(site.module().views.size() - 1)));
}

void TiledView::tensor_load(const Memory& shared, Operand index, List<Operand> corner, const ArrivalBarriers& barriers,
                            Operand which, Delivery delivery) const {
  const Site site("tensor_load", handle_.writer, Access::location(index));
  if (delivery == Delivery::cluster) need_cluster(site);
  std::vector<ir::Id> operands = {site.id(*this), site.id(shared), i32_operand(site, index), site.id(barriers),
                                  i32_operand(site, which)};
  for (const Operand& coordinate : corner) operands.push_back(i32_operand(site, coordinate));
  site.emit(Op::tensor_load, {}, operands, delivery == Delivery::cluster ? 1 : 0);
}

void TiledView::tensor_store(const Memory& shared, Operand index, List<Operand> corner) const {
  const Site site("tensor_store", handle_.writer, Access::location(index));
  std::vector<ir::Id> operands = {site.id(*this), site.id(shared), i32_operand(site, index)};
  for (const Operand& coordinate : corner) operands.push_back(i32_operand(site, coordinate));
  site.emit(Op::tensor_store, {}, operands);
}

void Builder::await_tensor_stores(int pending, Location location) {
  const Site site("await_tensor_stores", writer_, location);
  site.need(&Target::has_tma, "has_tma");
  site.emit(Op::await_tensor_stores, {}, {}, pending);
}

}  // namespace giz
