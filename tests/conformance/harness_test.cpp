// The conformance harness can fail, and its cases leave out no operation.
#include <cmath>
#include <mutex>
#include <set>

#include "codegen/src/ir/module.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/samples.hpp"
#include "core/src/tooling.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::conformance {
namespace {

using enum DType;

Outcome outcome_of(const std::function<void(Trial&)>& body, Level level = Level::quick, const char* device = "check") {
  return Runner(test::open_device(device), {.level = level}).run({"planted", level, body});
}

testing::AssertionResult ends_as(Verdict verdict, std::string_view text, const Outcome& outcome) {
  if (outcome.verdict == verdict && outcome.reason.find(text) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "verdict " << static_cast<int>(outcome.verdict) << ": " << outcome.reason;
}

TEST(Compare, BitsNameTheFirstWrongElement) {
  EXPECT_EQ(compare_bits(Data::of(f32, {1, -0.0, 3}), Data::of(f32, {1, 0, 4})).value().text,
            "element 1 is -0 (0x80000000), but should be 0 (0x00000000); 2 of 3 are wrong");
  EXPECT_TRUE(compare_bits(Data::of(i32, {1}), Data::of(u32, {1})));
  EXPECT_TRUE(compare_bits(Data::of(i32, {1}), Data::of(i32, {1, 1})));
  EXPECT_TRUE(compare_bits(Data::of(bf16, {NAN}), Data::of(bf16, {INFINITY})));
  Data other_nan(bf16, 1);
  other_nan.set_bits(0, 0xFFFF);
  EXPECT_FALSE(compare_bits(Data::of(bf16, {NAN}), other_nan));
}

TEST(Compare, NoToleranceCoversANanOrAnInfinity) {
  const auto is_close = [](double got, double want, Tolerance tolerance) {
    return !compare_close(Data::of(f16, {got}), {want}, tolerance);
  };
  EXPECT_TRUE(is_close(1 + 0x1p-10, 1, Tolerance::ulps(f16, 1)));
  EXPECT_FALSE(is_close(1 + 0x1p-9, 1, Tolerance::ulps(f16, 1)));
  EXPECT_TRUE(is_close(INFINITY, 70'000, {}));
  EXPECT_TRUE(is_close(NAN, NAN, {}));
  for (const auto& [got, want] : {std::pair{NAN, 1.0F}, {1, NAN}, {INFINITY, 1}, {1, INFINITY}, {INFINITY, -INFINITY}})
    EXPECT_FALSE(is_close(got, want, {1e9, 1e9})) << got << " for " << want;
}

TEST(Samples, HoldEveryPairOfEdgesAndFollowTheSeed) {
  Random random("a");
  const Data first = sample_values(random, f32, 2048, 0), second = sample_values(random, f32, 2048, 1);
  std::set<std::pair<std::uint64_t, std::uint64_t>> pairs;
  for (std::int64_t at = 0; at < first.size(); ++at) pairs.emplace(first.bits(at), second.bits(at));
  const Data edges = edge_values(f32);
  for (std::int64_t at = 0; at < edges.size() * edges.size(); ++at)
    ASSERT_TRUE(pairs.contains({edges.bits(at / edges.size()), edges.bits(at % edges.size())})) << at;
  EXPECT_EQ(Random("a").next(), Random("a").next());
  EXPECT_NE(Random("a").next(), Random("b").next());
}

TEST(Runner, FailsACaseThatProvesNothing) {
  EXPECT_TRUE(ends_as(Verdict::failed, "checks nothing", outcome_of([](Trial&) {})));
  EXPECT_TRUE(ends_as(Verdict::failed, "has not checked", outcome_of([](Trial& trial) { trial.measure({[] {}}); })));
  EXPECT_TRUE(ends_as(Verdict::failed, "there was none",
                      outcome_of([](Trial& trial) { trial.expect_error(GpuError::Kind::usage, "", [] {}); })));
  EXPECT_TRUE(ends_as(Verdict::skipped, "needs wings", outcome_of([](Trial& trial) { trial.need(false, "wings"); })));
}

TEST(Runner, BlamesALateFaultOnItsOwnCase) {
  Runner runner(test::open_device("check"), {});
  const auto leave_faults = [](Trial& trial) {
    const Kernel kernel = trial.gpu().compile("faulty", [] {
      Builder k("faulty", 1);
      k.output(i32).store(k.thread() + 5, 0);
      return k.finish();
    });
    for (int run = 0; run < 3; ++run) trial.gpu().run(kernel, 1, 1, {trial.gpu().buffer(1)});
    trial.expect(true, "");
  };
  EXPECT_TRUE(ends_as(Verdict::failed, "faulty", runner.run({"first", Level::quick, leave_faults})));
  EXPECT_TRUE(ends_as(Verdict::passed, "", runner.run({"next", Level::quick, [](Trial& t) { t.expect(true, ""); }})));
}

TEST(Trial, HoldsTheLastCandidateToTheFirst) {
  std::vector<std::int64_t> seen;
  const Outcome outcome = outcome_of([&](Trial& trial) {
    static_cast<void>(trial.with_every_candidate([&] {
      seen.push_back(trial.gpu().tune("planted", {10, 20, 30}, [](std::int64_t) {}));
      return Data::of(i32, {seen.back() == 30 ? 1.0 : 0.0});
    }));
  });
  EXPECT_EQ(seen, (std::vector<std::int64_t>{10, 20, 30}));
  EXPECT_TRUE(ends_as(Verdict::failed, "tuner candidate 2 against candidate 0: element 0 is 1", outcome));
}

TEST(Trial, TimesBothSidesAndTheLimit) {
  const auto body = [](Trial& trial) {
    const auto spin = [&trial](std::int64_t ns) {
      return [&trial, ns] {
        for (const std::int64_t start = trial.gpu().now(); trial.gpu().now() - start < ns;) continue;
      };
    };
    trial.expect(true, "");
    trial.measure({.work = spin(100'000), .flops = 1e6, .peer_name = "slower", .peer = spin(5'000'000)});
  };
  const Outcome outcome = outcome_of(body, Level::bench, "cpu");
  ASSERT_EQ(outcome.measurements.size(), 1U) << outcome.reason;
  const Measurement& measured = outcome.measurements.front();
  EXPECT_GE(measured.seconds, 100e-6);
  EXPECT_LT(measured.seconds, measured.peer_seconds);
  EXPECT_GE(measured.peer_seconds, 5e-3);
  EXPECT_GT(measured.limit_seconds, 0);
}

TEST(Limits, BuildTheirKernelsForEachKindOfMatrixUnit) {
  for (const char* device : {"check:sm_75", "check:sm_90"}) {
    const Gpu gpu = test::open_device(device);
    std::string source;
    const auto observing = tooling::observe_programs(
        gpu, [&](std::string_view, const Program& program) { source = emit(program, "cuda:" + gpu.arch()); });
    tooling::set_dry(gpu, true);
    EXPECT_GT(Limits(gpu).flops_per_second(f16), 0);
    EXPECT_NE(source.find(gpu.target().matrix_units.front().reads_shared ? "wgmma." : "mma.sync"), source.npos);
  }
}

TEST(Suite, RefusesARepeatedName) {
  Suite suite;
  suite.add("a", Level::quick, {});
  EXPECT_TRUE(test::throws(test::Kind::usage, {"named a"}, [&] { suite.add("a", Level::full, {}); }));
}

std::string form_of(ir::Op op, std::optional<DType> dtype, bool is_vector) {
  return formatted("{} {}{}", ir::info_of(op).name, dtype ? name_of(*dtype) : "", is_vector ? " vector" : "");
}

/// The type that the table's `dtypes` speak of.
ir::Type governing_type(const ir::Program& program, const ir::Instruction& instruction) {
  const ir::OpInfo& info = ir::info_of(instruction.op);
  const bool is_comparison = info.operands == "vv";
  if (instruction.type.elements != 0 && !is_comparison) return instruction.type;
  return program.type_of(program.operands_of(instruction)[info.operands.find('v')]);
}

std::set<std::string> forms_in_quick_cases() {
  // This architecture has every tier.
  const Gpu gpu = test::open_device("check:sm_90");
  std::set<std::string> forms;
  std::mutex mutex;
  const auto observing = tooling::observe_programs(gpu, [&](std::string_view, const Program& built) {
    const std::scoped_lock lock(mutex);
    const ir::Program program = ir::module_of(built).view();
    for (const ir::Instruction& instruction : program.instructions) {
      const bool is_typed = ir::info_of(instruction.op).dtypes.bits != 0;
      const ir::Type type = is_typed ? governing_type(program, instruction) : ir::Type{};
      forms.insert(form_of(instruction.op, is_typed ? std::optional(type.dtype) : std::nullopt, type.elements > 1));
    }
  });
  tooling::set_dry(gpu, true);
  Runner runner(gpu, {.dry = true});
  for (const Case& test : all_cases().select(Level::quick)) {
    const Outcome outcome = runner.run(test);
    EXPECT_NE(outcome.verdict, Verdict::failed) << test.name << ": " << outcome.reason;
  }
  return forms;
}

TEST(Cases, CoverEveryOperationInEveryDtype) {
  using ir::Op;
  constexpr ir::OpSet never_vectors =
      ir::OpSet{}
          .with(ir::Tier::subgroup)
          .with({Op::constant, Op::scalar, Op::thread, Op::block, Op::blocks, Op::lane, Op::subgroup, Op::extract,
                 Op::atomic_add, Op::atomic_min, Op::atomic_max, Op::atomic_exchange, Op::compare_exchange,
                 Op::loop_begin, Op::subgroup_sum, Op::subgroup_min, Op::subgroup_max})
          .with({Op::block_along, Op::blocks_along, Op::ballot, Op::subgroup_scan, Op::workgroup_sum, Op::workgroup_min,
                 Op::workgroup_max});
  constexpr ir::OpSet only_vectors = ir::OpSet{}.with({Op::splat, Op::pack});
  // No author can write these: the builder shuffles all values as u32.
  const auto is_out_of_reach = [](const ir::OpInfo& row, DType dtype) {
    return dtype == i32 && row.tier == ir::Tier::subgroup;
  };

  const std::set<std::string> forms = forms_in_quick_cases();
  const auto expect_case = [&](const std::string& form) {
    EXPECT_TRUE(forms.contains(form)) << "no case has " << form;
  };
  for (const ir::OpInfo& row : ir::op_table) {
    if (row.dtypes.bits == 0) expect_case(form_of(row.op, {}, false));
    for (std::size_t number = 0; number < std::size(dtype_table); ++number) {
      const auto dtype = static_cast<DType>(number);
      if (!row.dtypes.has(dtype) || is_out_of_reach(row, dtype)) continue;
      if (!only_vectors.has(row.op)) expect_case(form_of(row.op, dtype, false));
      if (!never_vectors.has(row.op)) expect_case(form_of(row.op, dtype, true));
    }
  }
}

}  // namespace
}  // namespace giz::conformance
