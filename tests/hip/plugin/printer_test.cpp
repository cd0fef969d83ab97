// The architectures' targets, and what keeps bad IR from comgr.
#include "plugins/hip/src/print/printer.hpp"

#include <giz/kernel.hpp>

#include <map>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/module.hpp"
#include "plugins/hip/src/matrix_instructions.hpp"
#include "tests/support/errors.hpp"

namespace giz::hip {
namespace {

using test::Kind;
using test::throws;

Architecture chip(std::string_view name) { return Architecture::find(name).value(); }

MatrixUnit unit_for(const Architecture& architecture, DType input) {
  for (const MatrixUnit& unit : ir::to_target(architecture.target(), "hip").matrix_units)
    if (unit.input == input) return unit;
  return {};
}

Program product_for(const Architecture& architecture, DType input = DType::f16) {
  const MatrixUnit unit = unit_for(architecture, input);
  Builder k("product", unit.threads, ir::to_target(architecture.target(), "hip"));
  const Tile tile(k.shared(input, std::int64_t{16} * unit.depth), 0, 16, unit.depth);
  k.accumulator(unit, 16, 16).multiply(tile, tile.transposed());
  return k.finish();
}

std::string print(const Program& program, std::string_view name) {
  return print_program(ir::module_of(program).view(), chip(name));
}

TEST(HipArchitectures, EachGenerationHasItsWavesAndEachChipItsMatrixUnits) {
  const std::map<std::size_t, std::vector<std::string>> chips_by_units = {
      {0, {"gfx900", "gfx906", "gfx90c", "gfx1030", "gfx1170", "gfx1250"}},
      {2, {"gfx908"}},
      {3, {"gfx90a", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"}},
      {4, {"gfx940", "gfx941", "gfx942"}},
      {7, {"gfx950", "gfx1200", "gfx1201"}}};
  for (const auto& [units, names] : chips_by_units) {
    for (const std::string& name : names) {
      const Target target = ir::to_target(chip(name).target(), "hip");
      EXPECT_EQ(target.subgroup_size, name.starts_with("gfx9") ? 64 : 32) << name;
      EXPECT_EQ(target.matrix_units.size(), units) << name;
    }
  }
  for (const char* name : {"", "gfx803", "gfx9", "gfx1300", "gfx94x", "gfx942:xnack-", "sm_90"})
    EXPECT_FALSE(Architecture::find(name)) << name;
}

TEST(HipArchitectures, Rocm5GetsNoUnitsFor8Bits) {
  for (const char* name : {"gfx90a", "gfx940", "gfx1100"}) {
    std::vector<DType> inputs;
    for (const MatrixUnit& unit : ir::to_target(chip(name).target(5), "hip").matrix_units) inputs.push_back(unit.input);
    EXPECT_EQ(inputs, std::vector({DType::f16, DType::bf16})) << name;
  }
}

TEST(HipPrinter, AProgramThatTheChipCannotRunIsACompileError) {
  const Program for_mfma = product_for(chip("gfx942"));
  EXPECT_NE(print(for_mfma, "gfx90a").find("llvm.amdgcn.mfma"), std::string::npos);
  EXPECT_TRUE(throws(Kind::compile, {"matrix unit", "gfx1100"}, [&] { return print(for_mfma, "gfx1100"); }));
  EXPECT_TRUE(throws(Kind::compile, {"matrix unit", "gfx906"}, [&] { return print(for_mfma, "gfx906"); }));
  const Program in_bf16 = product_for(chip("gfx942"), DType::bf16);
  EXPECT_TRUE(throws(Kind::compile, {"matrix unit", "gfx908"}, [&] { return print(in_bf16, "gfx908"); }));
  const Program in_i8 = product_for(chip("gfx90a"), DType::i8);
  EXPECT_TRUE(throws(Kind::compile, {"matrix unit", "gfx942"}, [&] { return print(in_i8, "gfx942"); }));

  Builder k("unlowered", 64);
  k.await_grid();
  EXPECT_TRUE(throws(Kind::compile, {"await_grid", "gfx942"}, [&] { return print(k.finish(), "gfx942"); }));
}

TEST(HipPrinter, AnOrderReachesTheWholeDevice) {
  Builder k("ordered", 64, ir::to_target(chip("gfx942").target(), "hip"));
  k.output(DType::u32).atomic_add(0, 1, MemoryOrder::acquire_release);
  EXPECT_NE(print(k.finish(), "gfx942").find(R"(syncscope("agent") acq_rel)"), std::string::npos);
}

TEST(HipPrinter, AnIntrinsicMustBeTheChipsOwnAndHaveItsOperands) {
  llvm_ir::Writer out;
  const llvm_ir::Value halves = llvm_ir::poison(llvm_ir::halves(8)), sums = llvm_ir::poison({DType::f32, 8});
  const Intrinsic wmma = matrix_instruction(chip("gfx1201"), unit_for(chip("gfx1201"), DType::f16)).intrinsic;
  const auto multiply = [&](const char* name, const llvm_ir::Value& left) {
    return call_intrinsic(out, chip(name), wmma, sums.type, {left, halves, sums});
  };
  EXPECT_TRUE(throws(Kind::compile, {"gfx1100 lacks"}, [&] { return multiply("gfx1100", halves); }));
  EXPECT_TRUE(throws(Kind::compile, {"was called as"}, [&] { return multiply("gfx1201", sums); }));
  EXPECT_EQ(out.declarations(), "");
  multiply("gfx1201", halves);
  EXPECT_NE(out.declarations(), "");
}

TEST(HipPrinter, ItKnowsItsOwnTextFromAnyOther) {
  const std::string text = print(product_for(chip("gfx1100")), "gfx1100");
  EXPECT_TRUE(was_printed_for(text, chip("gfx1100")));
  EXPECT_FALSE(was_printed_for(text, chip("gfx1201")));
  EXPECT_FALSE(was_printed_for(text + "\n", chip("gfx1100")));
  EXPECT_FALSE(was_printed_for("", chip("gfx1100")));
}

}  // namespace
}  // namespace giz::hip
