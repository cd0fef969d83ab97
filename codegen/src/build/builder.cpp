// A kernel's parameters, workgroup memory and control flow.
#include <algorithm>

#include "codegen/src/build/short_circuit.hpp"
#include "codegen/src/build/writer.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz {
namespace {

using detail::Access;
using detail::Bodies;
using detail::one_i32;
using detail::Site;
using detail::Writer;
using ir::Op;

/// Of memories, and of scalars. Finding a buffer's position counts those before it.
constexpr std::size_t most_declarations = 1024;

void check_dtype(const Site& site, DType dtype) {
  if (!ir::dtypes::any.has(dtype)) site.fail("devices do not compute in {}", name_of(dtype));
}

/// Puts the memory after the rest, aligned for every kind of access that its size allows.
void place_in_workgroup(const Site& site, ir::Memory& memory) {
  const bool barriers = memory.space == ir::Space::barriers;
  const std::int64_t bytes = memory.count * (barriers ? 8 : size_of(memory.dtype));
  const std::int64_t unswizzled = bytes >= 128 && !barriers ? 128 : 16;
  memory.offset = round_up(site.module().shared_bytes, memory.swizzle != 0 ? 8 * memory.swizzle : unswizzled);
  const std::int64_t end = memory.offset + round_up(bytes, std::max<std::int64_t>(memory.swizzle, 4));
  const std::optional<Target>& target = site.writer().target;
  if (target && end > target->shared_bytes) {
    site.fail("this makes {} bytes of workgroup memory, but {}:{} has {}", end, target->kind, target->arch,
              target->shared_bytes);
  }
  site.module().shared_bytes = end;
}

detail::Handle declare(const Site& site, ir::Memory memory) {
  site.check(ir::check_memory(memory));
  if (site.module().memories.size() >= most_declarations)
    site.fail("the kernel has over {} buffers and workgroup memories", most_declarations);
  memory.line = site.writer().line;
  if (memory.is_buffer())
    memory.parameter = site.module().view().buffer_count();
  else
    place_in_workgroup(site, memory);
  site.module().memories.push_back(memory);
  return site.handle(static_cast<ir::Id>(site.module().memories.size() - 1));
}

Memory declare_data(const Site& site, ir::Memory memory) {
  const DType declared = memory.dtype;
  check_dtype(site, declared);
  if (declared == DType::boolean) memory.dtype = DType::u8;
  return Access::make_memory(declare(site, memory), declared);
}

/// The step that closes or divides the innermost block stands at the line that opened it.
Site at_open_block(std::string_view operation, const std::shared_ptr<Writer>& writer) {
  if (!writer || !writer->verifier.open_block()) throw_usage("{}: the Builder was moved from inside it", operation);
  const ir::Module& module = writer->module;
  return {operation, writer, module.lines[module.instructions[*writer->verifier.open_block()].line]};
}

/// Their product, which is 0 if one is not positive.
int count_threads(const Dim3& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : {shape.x, shape.y, shape.z})
    count = std::min<std::int64_t>(count * std::clamp<std::int64_t>(size, 0, INT32_MAX), INT32_MAX);
  return static_cast<int>(count);
}

/// The workgroup's threads along an axis, and the distance between two of them.
struct ThreadAxis {
  std::int64_t size, stride;
};

ThreadAxis thread_axis(const Site& site, int axis) {
  if (axis < 0 || axis > 2) site.fail("`axis` is {}, but must be 0, 1 or 2", axis);
  const Dim3 shape = site.writer().threads.value_or(Dim3{site.module().threads});
  return axis == 0   ? ThreadAxis{shape.x, 1}
         : axis == 1 ? ThreadAxis{shape.y, shape.x}
                     : ThreadAxis{shape.z, shape.x * shape.y};
}

/// So that `dtype` can count the threads of every run.
void limit_global_threads(const Site& site, DType dtype) {
  if (!ir::dtypes::counters.has(dtype)) site.fail("an index is i32, u32 or i64, not {}", name_of(dtype));
  std::int64_t& most = site.module().max_global_threads;
  if (dtype != DType::i64) most = std::min(most, std::int64_t{1} << (dtype == DType::i32 ? 31 : 32));
}

void start_kernel(const std::shared_ptr<Writer>& writer, std::string name, int threads, const Target* target,
                  Location location) {
  writer->module.name = std::move(name);
  writer->module.threads = threads;
  const Site site("Builder", writer, location);
  if (threads < 1) site.fail("`threads` is {}, but a workgroup has at least 1", threads);
  if (target == nullptr) return;
  writer->target = *target;
  if (threads > target->max_threads)
    site.fail("`threads` is {}, but {}:{} takes at most {}", threads, target->kind, target->arch, target->max_threads);
}

void open_body(const Site& site, Bodies::Kind kind) { site.writer().bodies.open(kind, site.writer().line); }

void close_body(const Site& site, Op closer) {
  site.emit(closer, {});
  site.writer().bodies.close();
}

}  // namespace

const ir::Module& ir::module_of(const giz::Program& program) {
  if (!program) throw_usage("the Program is empty: take one from Builder::finish");
  return *Access::module(program);
}

const std::string& Program::name() const { return ir::module_of(*this).name; }
int Program::threads() const { return ir::module_of(*this).threads; }
std::string Program::listing() const { return ir::listing(ir::module_of(*this).view()); }

Builder::Builder(std::string name, int threads, Location location) : writer_(std::make_shared<Writer>()) {
  start_kernel(writer_, std::move(name), threads, nullptr, location);
}

Builder::Builder(std::string name, int threads, const Target& target, Location location)
    : writer_(std::make_shared<Writer>()) {
  start_kernel(writer_, std::move(name), threads, &target, location);
}

Builder::Builder(std::string name, Dim3 threads, Location location)
    : Builder(std::move(name), count_threads(threads), location) {
  writer_->threads = threads;
}

Builder::Builder(std::string name, Dim3 threads, const Target& target, Location location)
    : Builder(std::move(name), count_threads(threads), target, location) {
  writer_->threads = threads;
}

Builder::Builder(std::string name, Dim3 threads, const Target& target, ir::SourceLine (*locate)())
    : writer_(std::make_shared<Writer>()) {
  writer_->locate = locate;
  writer_->threads = threads;
  start_kernel(writer_, std::move(name), count_threads(threads), &target, Location::current());
}

Memory Builder::input(DType dtype, Location location) {
  return declare_data({"input", writer_, location}, {.space = ir::Space::input, .dtype = dtype});
}

Memory Builder::early_input(DType dtype, Location location) {
  return declare_data({"early_input", writer_, location}, {.space = ir::Space::input, .dtype = dtype, .early = true});
}

Memory Builder::output(DType dtype, Location location) {
  return declare_data({"output", writer_, location}, {.space = ir::Space::output, .dtype = dtype});
}

Memory Builder::shared(DType dtype, std::int64_t count, Location location) {
  return shared(dtype, count, Swizzle::none, location);
}

Memory Builder::shared(DType dtype, std::int64_t count, Swizzle swizzle, Location location) {
  return declare_data(
      {"shared", writer_, location},
      {.space = ir::Space::shared, .dtype = dtype, .swizzle = static_cast<std::uint8_t>(swizzle), .count = count});
}

ArrivalBarriers Builder::arrival_barriers(int count, int arrivals, Location location) {
  const Site site("arrival_barriers", writer_, location);
  site.need(&Target::has_roles, "has_roles");
  return Access::make<ArrivalBarriers>(
      declare(site, {.space = ir::Space::barriers, .dtype = DType::u32, .arrivals = arrivals, .count = count}));
}

Value Builder::scalar(DType dtype, Location location) {
  const Site site("scalar", writer_, location);
  check_dtype(site, dtype);
  const DType carrier = ir::dtypes::slots.has(dtype) ? dtype
                        : is_float(dtype)            ? DType::f32
                        : dtype == DType::u64        ? DType::i64
                                                     : DType::i32;
  std::vector<ir::ScalarParameter>& scalars = site.module().scalars;
  if (scalars.size() >= most_declarations) site.fail("the kernel has over {} scalars", most_declarations);
  scalars.push_back({carrier, dtype});
  return cast(site.emit(Op::scalar, {carrier, 1}, {static_cast<ir::Id>(scalars.size() - 1)}), dtype);
}

Value Builder::thread(Location location) { return Site("thread", writer_, location).emit(Op::thread, one_i32); }
Value Builder::block(Location location) { return Site("block", writer_, location).emit(Op::block, one_i32); }
Value Builder::blocks(Location location) { return Site("blocks", writer_, location).emit(Op::blocks, one_i32); }
Value Builder::lane(Location location) { return Site("lane", writer_, location).emit(Op::lane, one_i32); }
Value Builder::subgroup(Location location) { return Site("subgroup", writer_, location).emit(Op::subgroup, one_i32); }

Value Builder::global_index(DType dtype, Location location) {
  const Site site("global_index", writer_, location);
  limit_global_threads(site, dtype);
  const Value first = cast(block(), dtype) * site.module().threads;
  return first + cast(thread(), dtype);
}

Value Builder::thread(int axis, Location location) {
  const Site site("thread", writer_, location);
  const auto [size, stride] = thread_axis(site, axis);
  // Unsigned, a division by a power of two is one shift.
  return cast(cast(thread(), DType::u32) / stride % size, DType::i32);
}

Value Builder::block(int axis, Location location) {
  return Site("block", writer_, location).emit(Op::block_along, one_i32, {}, axis);
}
Value Builder::blocks(int axis, Location location) {
  return Site("blocks", writer_, location).emit(Op::blocks_along, one_i32, {}, axis);
}

Value Builder::global_index(int axis, DType dtype, Location location) {
  const Site site("global_index", writer_, location);
  const std::int64_t size = thread_axis(site, axis).size;
  limit_global_threads(site, dtype);
  const Value first = cast(block(axis), dtype) * size;
  return first + cast(thread(axis), dtype);
}

Value Builder::constant(DType dtype, Scalar number, Location location) {
  return Site("constant", writer_, location).constant(dtype, number);
}

Variable Builder::variable(Operand initial) {
  const Site site("variable", writer_, Access::location(initial));
  const ir::Type type = site.common_type({&initial});
  return Access::make<Variable>(Access::handle(site.emit(Op::variable, type, {site.id(site.value(initial, type))})));
}

void Builder::begin_branch(const Operand& condition) {
  const Site site("when", writer_, Access::location(condition));
  site.emit(Op::if_begin, {}, {site.id(site.value(condition, DType::boolean))});
  open_body(site, Bodies::Kind::branch);
}

void Builder::begin_otherwise() {
  const Site site = at_open_block("when", writer_);
  close_body(site, Op::if_else);
  open_body(site, Bodies::Kind::branch);
}

// A body that captures nothing and records nothing can only have been meant as an early exit.
void Builder::refuse_bare_return() {
  const Site site = at_open_block("when", writer_);
  if (site.module().instructions.back().op == Op::if_begin)
    site.fail("its body does nothing: `return` only ends the lambda. Call Builder::exit to leave the kernel");
}

void Builder::end_branch() { close_body(at_open_block("when", writer_), Op::if_end); }

Value Builder::begin_loop(const Operand& begin, const Operand& end, const Operand& step) {
  const Site site("loop", writer_, Access::location(begin));
  const ir::Type type = site.common_type({&begin, &end, &step});
  if (type.elements != 1 || type.dtype == DType::boolean) site.fail("it cannot count in {}", ir::to_string(type));
  if (const Scalar* number = Access::number(step); number != nullptr && !(number->to_double() > 0))
    site.fail("the step is {}, but must be positive", number->to_string());
  const Value first = site.value(begin, type), limit = site.value(end, type), stride = site.value(step, type);
  if (is_integer(type.dtype) && size_of(type.dtype) < 4) {
    // In its own dtype, the step past the end could wrap round.
    const Value wide_first = cast(first, DType::i32), wide_limit = cast(limit, DType::i32);
    return cast(begin_loop(wide_first, wide_limit, cast(stride, DType::i32)), type.dtype);
  }
  ir::Id current = ir::no_id;
  if (ir::dtypes::counters.has(type.dtype)) {
    current = site.id(site.emit(Op::loop_begin, type, {site.id(first), site.id(limit), site.id(stride)}));
  } else {
    const Variable counter = variable(first);
    site.emit(Op::while_begin, {});
    const Value now = counter.get();
    test_while(now < limit);
    counter.set(now + stride);  // Here, where continue_loop cannot pass it by.
    current = site.id(now);
  }
  open_body(site, Bodies::Kind::loop);
  return Access::make<Value>(site.handle(current));  // Made inside the body, so that it is the body's own.
}

void Builder::end_loop() {
  const Site site = at_open_block("loop", writer_);
  const bool counts = site.module().instructions[*writer_->verifier.open_block()].op == Op::loop_begin;
  close_body(site, counts ? Op::loop_end : Op::while_end);
}

void Builder::begin_while(Location location) {
  const Site site("loop_while", writer_, location);
  site.emit(Op::while_begin, {});
  open_body(site, Bodies::Kind::loop);
}

void Builder::test_while(const Operand& condition) {
  const Site site = at_open_block("loop_while", writer_);
  site.emit(Op::while_test, {}, {site.id(site.value(condition, DType::boolean))});
}

void Builder::end_while() { close_body(at_open_block("loop_while", writer_), Op::while_end); }

void Builder::break_loop(Location location) { Site("break_loop", writer_, location).emit(Op::break_loop, {}); }
void Builder::continue_loop(Location location) { Site("continue_loop", writer_, location).emit(Op::continue_loop, {}); }
void Builder::exit(Location location) { Site("exit", writer_, location).emit(Op::exit, {}); }

void Builder::barrier(Location location) { Site("barrier", writer_, location).emit(Op::barrier, {}); }
void Builder::await_grid(Location location) { Site("await_grid", writer_, location).emit(Op::await_grid, {}); }

void Builder::require(Operand condition, const std::string& message) {
  const Site site("require", writer_, Access::location(condition));
  const ir::Id holds = site.id(site.value(condition, DType::boolean));
  site.emit(Op::require, {}, {holds, site.add_text(message)});
}

void Builder::set_resident_blocks(int count, Location location) {
  const Site site("set_resident_blocks", writer_, location);
  if (count < 1) site.fail("`count` is {}, but must be at least 1", count);
  site.module().resident_blocks = count;
}

Program Builder::finish(Location location) {
  const Site site("finish", writer_, location);
  if (writer_->verifier.open_block()) site.fail("a branch or loop is still open");
  // A copy, since values that outlive this can still be asked their dtype.
  Program program = Access::program(detail::with_short_circuits(*writer_));
  writer_->finished = true;
  return program;
}

}  // namespace giz
