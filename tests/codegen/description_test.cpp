// The plain data that describes dtypes and hardware, some of which no kernel can use yet.
#include <giz/kernel.hpp>

#include <limits>
#include <set>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/verify.hpp"
#include "codegen/src/lower/lower.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/role_target.hpp"

namespace giz::test {
namespace {

template <class Number>
void expect_traits(DType dtype, std::string_view name) {
  using Limits = std::numeric_limits<Number>;
  const DTypeTraits traits = traits_of(dtype);
  EXPECT_EQ(traits.name, name);
  EXPECT_EQ(traits.bits, 8 * static_cast<int>(sizeof(Number))) << name;
  EXPECT_EQ(is_float(dtype), !Limits::is_integer) << name;
  EXPECT_EQ(is_signed_integer(dtype), Limits::is_integer && Limits::is_signed) << name;
  EXPECT_EQ(static_cast<Number>(traits.lowest), Limits::lowest()) << name;
  const Number lost = Limits::is_integer && Limits::digits > 53 ? Limits::max() / (1ULL << 53) : 0;
  EXPECT_EQ(static_cast<Number>(traits.highest), Limits::max() - lost) << name;
}

TEST(DTypeTraits, AreThoseOfTheHostsTypes) {
  expect_traits<bool>(DType::boolean, "boolean");
  expect_traits<std::int8_t>(DType::i8, "i8");
  expect_traits<std::uint8_t>(DType::u8, "u8");
  expect_traits<std::int16_t>(DType::i16, "i16");
  expect_traits<std::uint16_t>(DType::u16, "u16");
  expect_traits<std::int32_t>(DType::i32, "i32");
  expect_traits<std::uint32_t>(DType::u32, "u32");
  expect_traits<std::int64_t>(DType::i64, "i64");
  expect_traits<std::uint64_t>(DType::u64, "u64");
  expect_traits<float>(DType::f32, "f32");
  expect_traits<double>(DType::f64, "f64");
  EXPECT_EQ(traits_of(DType::f16).highest, f16_to_float(0x7BFF));
  EXPECT_EQ(traits_of(DType::bf16).lowest, bf16_to_float(0xFF7F));
}

// Numbers that later dtypes may take.
constexpr auto e4m3 = static_cast<DType>(61), e2m1 = static_cast<DType>(62), e8m0 = static_cast<DType>(63);

TEST(DTypeSet, HasRoomForLaterDtypes) {
  constexpr ir::DTypes set = ir::dtypes::any.with({e4m3, e8m0}).without({DType::f16});
  EXPECT_TRUE(set.has(e4m3) && set.has(e8m0) && set.has(DType::bf16));
  EXPECT_FALSE(set.has(e2m1) || set.has(DType::f16) || set.has(static_cast<DType>(64 + 61)));
}

/// tcgen05.mma.cta_group::2.kind::mxf8f6f4.block_scale. Each of four warps reads 32 rows, a row for each thread.
constexpr MatrixUnit tcgen05 = {.input = e4m3,
                                .right_input = e2m1,
                                .cluster = 2,
                                .reads_shared = true,
                                .has_one_issuer = true,
                                .threads = 128,
                                .rows = 128,
                                .columns = 16,
                                .depth = 32,
                                .max_columns = 256,
                                .layout = {.thread_bits = {{1, 0}, {2, 0}, {4, 0}, {8, 0}, {16, 0}, {32, 0}, {64, 0}},
                                           .element_bits = {{0, 1}, {0, 2}, {0, 4}, {0, 8}}},
                                .sum_places = {.unit_memory = true},
                                .left = {.places = {.shared = true, .unit_memory = true}},
                                .scales = {.depth = 32, .dtype = e8m0, .places = {.unit_memory = true}},
                                .memory_bytes = 128 * 512 * 4};

/// gfx950's mfma.scale.f32.16x16x128.f8f6f4, with 32 steps of K in each lane.
constexpr MatrixUnit scaled_mfma = {
    .input = e2m1,
    .threads = 64,
    .rows = 16,
    .columns = 16,
    .depth = 128,
    .max_columns = 256,
    .layout = {.thread_bits = {{0, 1}, {0, 2}, {0, 4}, {0, 8}, {4, 0}, {8, 0}}, .element_bits = {{1, 0}, {2, 0}}},
    .left = {.places = {.registers = true},
             .layout = {.thread_bits = {{1, 0}, {2, 0}, {4, 0}, {8, 0}, {0, 32}, {0, 64}},
                        .element_bits = {{0, 1}, {0, 2}, {0, 4}, {0, 8}, {0, 16}}}},
    .right = {.places = {.registers = true},
              .layout = {.thread_bits = {{0, 1}, {0, 2}, {0, 4}, {0, 8}, {32, 0}, {64, 0}},
                         .element_bits = {{1, 0}, {2, 0}, {4, 0}, {8, 0}, {16, 0}}}},
    .scales = {.depth = 32, .dtype = e8m0, .places = {.registers = true}}};

/// AMX's tdpbusd, whose eight tile registers are loaded from and stored to any memory.
constexpr MatrixUnit amx = {.input = DType::u8,
                            .right_input = DType::i8,
                            .sum = DType::i32,
                            .hides_layout = true,
                            .threads = 1,
                            .rows = 16,
                            .columns = 16,
                            .depth = 64,
                            .max_columns = 64,
                            .sum_places = {.unit_memory = true},
                            .left = {.places = {.shared = true, .buffer = true}, .is_k_major = true},
                            .right = {.places = {.shared = true, .buffer = true}, .interleave = 4},
                            .memory_bytes = 8 * 1024};

/// Whether each element of a rows x columns block is held once.
bool covers_block(const TileLayout& layout, int threads, int rows, int columns) {
  const MatrixUnit block = {.threads = threads, .rows = rows, .columns = columns, .layout = layout};
  std::set<std::pair<int, int>> held;
  for (int at = 0; at < rows * columns; ++at) {
    const TilePosition place = block.position(at % threads, at / threads, columns);
    if (place.row < rows && place.column < columns) held.emplace(place.row, place.column);
  }
  return std::ssize(held) == rows * columns;
}

TEST(MatrixUnits, DescribeTheLayoutsOfNewerHardware) {
  EXPECT_TRUE(covers_block(tcgen05.layout, 128, 128, 16));
  EXPECT_EQ(tcgen05.position(70, 19, 256), (TilePosition{70, 19}));
  EXPECT_TRUE(covers_block(scaled_mfma.layout, 64, 16, 16));
  EXPECT_EQ(scaled_mfma.position(37, 3, 16), (TilePosition{4 * (37 / 16) + 3, 37 % 16}));
  EXPECT_TRUE(covers_block(scaled_mfma.left.layout, 64, 16, 128));
  EXPECT_TRUE(covers_block(scaled_mfma.right.layout, 64, 128, 16));
}

ir::Module portable_product() {
  Builder k("product", 32);
  const Tile tile(k.shared(DType::f16, 256), 0, 16, 16);
  k.accumulator(portable_matrix_unit(DType::f16), 16, 16).multiply(tile, tile);
  const Program program = k.finish();
  return ir::module_of(program);
}

TEST(MatrixUnits, ThatNoOperationDrivesReachNoKernel) {
  std::vector<MatrixUnit> units(9, portable_matrix_unit(DType::f16));
  units[0].right_input = DType::bf16;
  units[1].sum = DType::f16;
  units[2].input = units[2].right_input = DType::i8;
  units[3].hides_layout = true;
  units[4].sum_places = {.unit_memory = true};
  units[5].left.places = {.buffer = true};
  units[6].right.interleave = 2;
  units[7].scales.depth = 32;
  units[8].cluster = 2;
  units.insert(units.end(), {tcgen05, scaled_mfma, amx});

  std::set<std::string> fingerprints;
  for (const MatrixUnit& unit : units) {
    ir::TargetInfo target = role_target();
    target.matrix_unit_count = 1;
    target.matrix_units[0] = unit;
    EXPECT_TRUE(fingerprints.insert(ir::fingerprint(target)).second);
    EXPECT_TRUE(ir::to_target(target, "test").matrix_units.empty());
    ir::Module module = portable_product();
    EXPECT_FALSE(ir::lower(module, target).module.view().uses(ir::Op::tile_multiply));
    module.products[0].unit = unit;
    EXPECT_TRUE(throws(Kind::usage, {"no operation drives"}, [&] { ir::verify(module.view()); }));
  }
}

TEST(MatrixUnits, CanBeTurnedOff) {
  const auto uses_a_unit = [](const ir::TargetInfo& target) {
    return ir::lower(portable_product(), target).module.view().uses(ir::Op::tile_multiply);
  };
  const ir::TargetInfo narrow = role_target().without_units([](const MatrixUnit& unit) { return unit.reads_shared; });
  EXPECT_EQ(ir::to_target(narrow, "test").matrix_units,
            std::vector({portable_matrix_unit(DType::f16), portable_matrix_unit(DType::bf16)}));
  EXPECT_NE(ir::fingerprint(narrow), ir::fingerprint(role_target()));
  EXPECT_TRUE(uses_a_unit(narrow));
  EXPECT_FALSE(uses_a_unit(narrow.without_units([](const MatrixUnit& unit) { return unit.input == DType::f16; })));

  ir::TargetInfo without_tma = narrow;
  without_tma.ops = narrow.ops.without({ir::Op::tensor_load});
  EXPECT_FALSE(ir::to_target(without_tma, "test").has_tma);
  EXPECT_TRUE(ir::to_target(without_tma, "test").has_roles);
}

TEST(TiledViews, OfPixelsAreToldApartAndTakenByNoOperation) {
  Builder k("view", 32, ir::to_target(role_target(), "test"));
  static_cast<void>(k.tiled_view(k.input(DType::f16), {2, 64, 64}, {4096, 64}, {1, 16, 16}));
  const Program program = k.finish();
  ir::Module module = ir::module_of(program);
  module.views[0].mode = ir::ViewMode::im2col;
  const std::string unpadded = ir::fingerprint(module.view());
  EXPECT_NE(unpadded, ir::fingerprint(ir::module_of(program).view()));
  module.views[0].pixels[0].lower.constant = -1;
  EXPECT_NE(unpadded, ir::fingerprint(module.view()));
  EXPECT_TRUE(throws(Kind::usage, {"view of that mode"}, [&] { ir::verify(module.view()); }));
}

}  // namespace
}  // namespace giz::test
