// A wrong program is refused as it is written, at the author's line.
#include <giz/kernel.hpp>
#include <string>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/module.hpp"
#include "codegen/src/ir/verify.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

std::string line_here(Location location = Location::current()) {
  return "builder_test.cpp:" + std::to_string(location.line()) + ":";
}

/// The statement must fit one line, which the error has to name.
#define EXPECT_REFUSED(text, statement) EXPECT_TRUE(throws(Kind::usage, {line_here(), text}, [&] { return statement; }))

Target capable_target() {
  MatrixUnit unit = portable_matrix_unit(DType::f16);
  unit.reads_shared = true;
  return {.kind = "test",
          .arch = "capable",
          .subgroup_size = 32,
          .max_threads = 256,
          .shared_bytes = 65536,
          .has_tma = true,
          .has_roles = true,
          .max_cluster = 2,
          .matrix_units = {unit}};
}

TEST(FrontEnd, ItsOwnLinesNameTheStepsOfItsBlocks) {
  static std::uint32_t line = 0;
  const auto locate = [] { return ir::SourceLine{"front.py", line}; };
  line = 3;
  EXPECT_TRUE(throws(Kind::usage, {"front.py:3:", "at most 256"},
                     [&] { return Builder("wide", Dim3{512}, capable_target(), locate); }));
  Builder k("front", Dim3{32}, capable_target(), locate);
  const Memory out = k.output(DType::i32);
  const Value step = k.begin_loop(0, 4, 1);
  k.end_loop();
  line = 7;
  EXPECT_TRUE(throws(Kind::usage, {"front.py:7:", "store"}, [&] { out.store(0, step); }));
}

class Building : public testing::Test {
 protected:
  Builder k{"sample", 64};
  Memory in = k.input(DType::f32), out = k.output(DType::f32);
  Value i = k.thread(), x = in.load(i);
};

TEST_F(Building, RefusesMixedAndUnsuitedDtypes) {
  EXPECT_REFUSED("mixes f32 and i32", x + i);
  EXPECT_REFUSED("mixes i32 and f32", select(i < 1, i, x));
  EXPECT_REFUSED("does not take f32", x % x);
  EXPECT_REFUSED("does not take i32", sqrt(i));
  EXPECT_REFUSED("does not take i32", i && i);
  EXPECT_REFUSED("does not take boolean", (i < 1) + (i < 2));
  EXPECT_REFUSED("where it needs f32. Cast it first", out.store(i, i));
  EXPECT_REFUSED("an index is one i32, u32 or i64, not f32", in.load(x));
  EXPECT_REFUSED("where it needs boolean", k.when(i, [] {}));
  EXPECT_REFUSED("where it needs i32", k.variable(0).set(x));
  EXPECT_REFUSED("cannot be read as i64", bitcast(x, DType::i64));
  EXPECT_REFUSED("vectors of 2 and of 4", splat(x, 2) + splat(x, 4));
}

TEST_F(Building, RefusesDtypesThatNoDeviceHas) {
  constexpr auto unknown = static_cast<DType>(200);
  EXPECT_REFUSED("do not compute in", k.input(unknown));
  EXPECT_REFUSED("do not compute in", k.scalar(unknown));
  EXPECT_REFUSED("do not compute in", k.shared(unknown, 4));
  EXPECT_REFUSED("do not compute in", cast(x, unknown));
}

TEST_F(Building, EightBitFloatsAreNotComputedIn) {
  const Value small = cast(x, DType::f8_e4m3);
  EXPECT_REFUSED("Cast to f32 first", small + 1);
  EXPECT_REFUSED("Cast to f32 first", small < 1);
  EXPECT_REFUSED("Cast to f32 first", exp(small));
}

TEST_F(Building, NumbersMustFitWhatTheyMeet) {
  EXPECT_REFUSED("1.5 does not fit i32", i * 1.5);
  EXPECT_REFUSED("-1 does not fit u32", cast(i, DType::u32) + -1);
  EXPECT_REFUSED("300 does not fit u8", k.constant(DType::u8, 300));
  EXPECT_REFUSED("numbers alone", giz::fma(1, 2, 3));
  EXPECT_EQ((cast(x, DType::f16) * 3).dtype(), DType::f16);
  EXPECT_EQ(k.variable(1).get().dtype(), DType::i32);
  EXPECT_EQ(k.variable(1.0).get().dtype(), DType::f32);
}

TEST_F(Building, AnOrderIsForWordsInABufferOnACapableTarget) {
  constexpr MemoryOrder order = MemoryOrder::release;
  EXPECT_REFUSED("has_ordered_atomics", k.output(DType::u32).atomic_add(0, 1, order));
  Builder able("able", 1, {.max_threads = 1, .shared_bytes = 64, .has_ordered_atomics = true});
  EXPECT_REFUSED("use a barrier", able.shared(DType::u32, 1).atomic_add(0, 1, order));
  EXPECT_REFUSED("i32 or u32", able.output(DType::i64).atomic_add(0, 1, order));
  EXPECT_REFUSED("from 0 to 3", able.output(DType::u32).atomic_add(0, 1, static_cast<MemoryOrder>(4)));
}

TEST_F(Building, RefusesWritesToAnInput) {
  EXPECT_REFUSED("is an input", in.store(i, x));
  EXPECT_REFUSED("is an input", in.atomic_add(i, x));
}

TEST_F(Building, RefusesWhatLeftItsBlock) {
  Value inner, counter;
  std::vector<Variable> variables;
  k.when(i < 3, [&] { inner = x * 2, variables.push_back(k.variable(x)); });
  k.loop(0, 4, 1, [&](Value j) { counter = j; });
  EXPECT_REFUSED("outside the branch or loop", out.store(i, inner));
  EXPECT_REFUSED("outside the branch or loop", out.store(counter, x));
  EXPECT_REFUSED("outside the branch or loop", variables[0].set(x));
  const auto use_in_other_arm = [&] { EXPECT_REFUSED("outside the branch or loop", inner + 1); };
  k.when(i < 3, [&] { inner = x * 3; }, use_in_other_arm);
}

TEST_F(Building, GoesOnAfterARefusal) {
  EXPECT_REFUSED("is an input", in.store(i, x));
  out.store(i, x);
  const Program program = k.finish();
  EXPECT_NO_THROW(ir::verify(ir::module_of(program).view()));
  EXPECT_NE(program.listing().find("store M1"), std::string::npos);
  EXPECT_EQ(program.listing().find("store M0"), std::string::npos);
}

TEST_F(Building, RefusesEmptyForeignAndFinishedHandles) {
  Builder other("other", 32);
  EXPECT_REFUSED("another kernel, `other`", i + other.thread());
  EXPECT_REFUSED("empty", x + Value());
  EXPECT_REFUSED("empty", Memory().load(0));
  EXPECT_REFUSED("empty", Variable().set(1));
  EXPECT_TRUE(throws(Kind::usage, {"empty"}, [] { return Program().name(); }));
  EXPECT_TRUE(k.finish());
  EXPECT_REFUSED("already finished", x + 1);
  EXPECT_REFUSED("already finished", k.finish());
}

TEST_F(Building, RefusesBadSizes) {
  EXPECT_REFUSED("`threads` is 0", Builder("none", 0));
  EXPECT_REFUSED("at most 256", Builder("many", 512, capable_target()));
  EXPECT_REFUSED("the count is -1", k.shared(DType::f32, -1));
  EXPECT_REFUSED("the count is", k.shared(DType::f32, INT64_MAX));
  EXPECT_REFUSED("the step is 0", k.loop(0, 4, 0, [](Value) {}));
  EXPECT_REFUSED("not 257", splat(x, 257));
  EXPECT_REFUSED("Alignment::element", in.load_vector(i, 3));
  EXPECT_REFUSED("outside a vector of 4", extract(splat(x, 4), 3, 2));
  Builder limited("limited", 32, capable_target());
  EXPECT_TRUE(limited.shared(DType::f32, 16384));
  EXPECT_REFUSED("65540 bytes of workgroup memory", limited.shared(DType::f32, 1));
}

TEST_F(Building, AwaitGridStandsOnceOutsideBranches) {
  k.when(i < 1, [&] { EXPECT_REFUSED("outside any branch", k.await_grid()); });
  k.await_grid();
  EXPECT_REFUSED("once", k.await_grid());
}

TEST_F(Building, CapabilitiesNeedATarget) {
  EXPECT_REFUSED("has_roles", k.arrival_barriers(1, 1));
  EXPECT_REFUSED("has_tma", k.tiled_view(in, {4}, {}, {4}));
  EXPECT_REFUSED("from 1 to 1", k.set_cluster(2));
  EXPECT_REFUSED("portable_matrix_unit", k.accumulator(capable_target().matrix_units[0], 16, 8));
  Builder capable("capable", 128, capable_target());
  EXPECT_REFUSED("lacks `has_register_budgets`", capable.set_registers(40));
}

TEST(Tiles, ShapesAndLayoutsAreChecked) {
  const Target target = capable_target();
  Builder k("tiles", 32, target);
  const Memory plain = k.shared(DType::f16, 1024), swizzled = k.shared(DType::f16, 2048, Swizzle::bytes32);
  const Accumulator sums = k.accumulator(target.matrix_units[0], 16, 16);
  const Tile square(swizzled, 0, 16, 16), wide(swizzled, 0, 16, 32);
  EXPECT_REFUSED("no multiple of the unit's 16x8", k.accumulator(target.matrix_units[0], 16, 12));
  EXPECT_REFUSED("do not fit 1024", Tile(plain, 0, 64, 32));
  EXPECT_REFUSED("lie outside", square.slice(8, 0, 16, 16));
  EXPECT_REFUSED("inside a panel", wide.slice(0, 8, 16, 16));
  EXPECT_REFUSED("does not give", sums.multiply(wide, square));
  EXPECT_REFUSED("swizzled", sums.multiply(Tile(plain, 0, 16, 16), square));
  EXPECT_REFUSED("no operand from registers", sums.multiply(cast(sums.get(), DType::f16), square));
  EXPECT_NO_THROW(sums.multiply(wide, wide.transposed()));
}

TEST(Tiles, OfAMemoryUnitAreChecked) {
  constexpr MatrixUnit unit = memory_unit(DType::bf16, 4, 4, 32);
  const auto multiply = [](int threads, const MatrixUnit& chosen, DType input, DType sum, int rows, int right_columns,
                           Location location = Location::current()) {
    Builder k("in_memory", threads);
    const Memory operands = k.shared(input, 256);
    k.multiply_in_memory(chosen, Tile(k.shared(sum, 256), 0, rows, 4), Tile(operands, 0, rows, 8),
                         Tile(operands, 0, 4, right_columns), true, location);
    return k.finish();
  };
  using enum DType;
  EXPECT_NO_THROW(multiply(1, unit, bf16, f32, 8, 8));
  EXPECT_REFUSED("one thread", multiply(2, unit, bf16, f32, 8, 8));
  EXPECT_REFUSED("no memory_unit", multiply(1, portable_matrix_unit(bf16), bf16, f32, 8, 8));
  EXPECT_REFUSED("holds f16", multiply(1, unit, f16, f32, 8, 8));
  EXPECT_REFUSED("sums must be f32", multiply(1, unit, bf16, i32, 8, 8));
  EXPECT_REFUSED("32 sums", multiply(1, unit, bf16, f32, 12, 8));
  EXPECT_REFUSED("take tiles of", multiply(1, unit, bf16, f32, 8, 4));
}

TEST(TiledViews, AreCheckedWhenBuiltAndWhenRun) {
  Builder k("views", 32, capable_target());
  const Memory buffer = k.input(DType::f32);
  const Value rows = k.scalar(DType::i32), pitch = k.scalar(DType::i64);
  EXPECT_REFUSED("scalar parameter", k.tiled_view(buffer, {rows + 1, 8}, {pitch}, {4, 8}));
  EXPECT_REFUSED("no multiple of 16", k.tiled_view(buffer, {rows, 8}, {pitch}, {4, 3}));
  EXPECT_REFUSED("swizzle spans 128", k.tiled_view(buffer, {rows, 8}, {pitch}, {4, 8}, Swizzle::bytes128));
  EXPECT_REFUSED("scalar parameter", k.tiled_view(buffer, {rows, k.constant(DType::f32, 8)}, {pitch}, {4, 8}));
  const TiledView view = k.tiled_view(buffer, {rows, k.constant(DType::i32, 8)}, {pitch}, {4, 8});
  const Memory box = k.shared(DType::f32, 32);
  EXPECT_REFUSED("is an input", view.tensor_store(box, 0, {0, 0}));
  EXPECT_REFUSED("1 coordinates", view.tensor_load(box, 0, {0}, k.arrival_barriers(1, 1), 0));

  const Program built = k.finish();
  const ir::Program program = ir::module_of(built).view();
  const auto run = [&](std::uint64_t height, std::uint64_t stride, std::int64_t offset, std::int64_t bytes) {
    const std::uint64_t slots[] = {height, stride};
    ir::check_view_arguments(program, program.views[0], {slots, 2}, offset, bytes);
  };
  EXPECT_NO_THROW(run(3, 12, 16, 128));
  EXPECT_TRUE(throws(Kind::usage, {"covers 128 bytes"}, [&] { run(3, 12, 16, 127); }));
  EXPECT_TRUE(throws(Kind::usage, {"starts at byte 4"}, [&] { run(3, 12, 4, 128); }));
  EXPECT_TRUE(throws(Kind::usage, {"stride 9"}, [&] { run(3, 9, 0, 128); }));
  EXPECT_TRUE(throws(Kind::usage, {"size 0"}, [&] { run(0, 12, 0, 128); }));
}

TEST(TiledViews, OfAnOutputHaveRowsOfWholeVectors) {
  Builder k("stores", 32, capable_target());
  EXPECT_TRUE(k.tiled_view(k.output(DType::f32), {19}, {}, {12}));
  const Program built = k.finish();
  const ir::Program program = ir::module_of(built).view();
  EXPECT_TRUE(throws(Kind::usage, {"multiple of 16 bytes, not 76"},
                     [&] { ir::check_view_arguments(program, program.views[0], {}, 0, 128); }));
}

TEST(Fingerprints, LeaveOutLinesAndNothingElse) {
  const auto of = [](int threads, double number, Location location) {
    Builder k("same", threads, location);
    k.output(DType::f32, location).store(0, k.constant(DType::f32, number, location));
    const Program program = k.finish();
    return ir::fingerprint(ir::module_of(program).view());
  };
  const std::string first = of(32, 0.0, Location::current());
  EXPECT_EQ(of(32, 0.0, Location::current()), first);
  EXPECT_NE(of(64, 0.0, Location::current()), first);
  EXPECT_NE(of(32, -0.0, Location::current()), first);
}

TEST(Scalars, ConvertExactly) {
  EXPECT_EQ(Scalar(INT64_MIN).bits(DType::i64), 0x8000000000000000U);
  EXPECT_EQ(Scalar(-128).bits(DType::i8), 0x80U);
  EXPECT_EQ(Scalar(3.0).bits(DType::u8), 3U);
  EXPECT_EQ(Scalar(65519).bits(DType::f16), 0x7BFFU);
  EXPECT_EQ(Scalar(65520).bits(DType::f16), 0x7C00U);
  EXPECT_EQ(Scalar(0x1.8p-24).bits(DType::f16), 2U);
  // Each would be a tie, and round down, if it went through f32 first.
  EXPECT_EQ(Scalar(1 + 0x1p-8 + 0x1p-40).bits(DType::bf16), 0x3F81U);
  EXPECT_EQ(Scalar((1 << 30) + (1 << 22) + 1).bits(DType::bf16), 0x4E81U);
  for (const Scalar number : {Scalar(128), Scalar(-129), Scalar(0.5), Scalar(UINT64_MAX), Scalar(1e300)})
    EXPECT_TRUE(throws(Kind::usage, {"does not fit i8"}, [&] { return number.bits(DType::i8); }));
}

}  // namespace
}  // namespace giz::test
