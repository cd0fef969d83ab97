// Tables that no builder would write are refused before anything computes with their numbers.
#include "codegen/src/ir/verify.hpp"

#include <giz/kernel.hpp>

#include "codegen/src/ir/module.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

ir::Module product_module() {
  Builder k("product", 32);
  const Memory out = k.output(DType::f32);
  const Tile tile(k.shared(DType::f16, 256), 0, 16, 16);
  Accumulator sums = k.accumulator(portable_matrix_unit(DType::f16), 16, 16);
  sums.multiply(tile, tile);
  k.await_multiplies();
  out.store_vector(k.thread() * 8, sums.get());
  const Program program = k.finish();
  return ir::module_of(program);
}

TEST(Verifier, RefusesSizesThatWouldOverflow) {
  const ir::Module sound = product_module();
  EXPECT_NO_THROW(ir::verify(sound.view()));
  const auto refuses = [&](std::string_view text, auto damage) {
    ir::Module module = sound;
    damage(module);
    EXPECT_TRUE(throws(Kind::usage, {text}, [&] { ir::verify(module.view()); }));
  };
  refuses("a buffer has no count", [](ir::Module& module) { module.memories[0].count = INT64_MAX; });
  refuses("no offset", [](ir::Module& module) { module.memories[0].offset = INT64_MIN; });
  refuses("is negative", [](ir::Module& module) { module.shared_bytes = INT64_MIN; });
  refuses("inside its memory", [](ir::Module& module) { module.products[0].left.pitch = 1 << 30; });
  refuses("inside its memory", [](ir::Module& module) { module.products[0].right.panel_stride = INT32_MAX; });
  refuses("inside its memory", [](ir::Module& module) { module.products[0].right.panel_stride = INT32_MIN; });
}

}  // namespace
}  // namespace giz::test
