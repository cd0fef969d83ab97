// A kernel's name, its key and its messages stay text, whatever they hold.
#include <giz/kernel.hpp>

#include <algorithm>

#include "codegen/src/support/text.hpp"
#include "core/src/system/files.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

namespace fs = std::filesystem;

const std::string odd_names[] = {
    "",   "9 \"quoted\" 'twice' \\",           "two\nlines\r\n#include <x>", "../../up/and/down",      "/absolute",
    "..", "*/ end /* // ; @main %0 {} {0} %s", "donn\xC3\xA9s \xFF\xFE",     std::string(100'000, 'n')};

Program named(const std::string& name) {
  Builder k(name, 32);
  const Value x = k.scalar(DType::f32);
  k.require(x > 0, name);
  k.output(DType::f32).store(k.thread(), x);
  return k.finish();
}

TEST(Names, ReachEachPrintersSourceOnlyAsAnIdentifier) {
  // The cpu's entry point also holds a hash of the program.
  const auto without_hash = [](std::string source, const std::string& entry) {
    for (std::size_t at = 0; (at = source.find(entry + '.', at)) != source.npos; at += entry.size())
      source.erase(at + entry.size(), 17);
    return source;
  };
  for (const std::string& name : odd_names) {
    const std::string plain = to_identifier(name);
    EXPECT_LE(plain.size(), 96U);
    EXPECT_TRUE(std::ranges::all_of(plain, [](unsigned char c) { return c == '_' || (c < 128 && std::isalnum(c)); }));
    for (const char* target : {"cuda:sm_90", "hip:gfx942", "metal:apple9", "webgpu", "cpu"}) {
      EXPECT_EQ(without_hash(emit(named(name), target), "giz_" + plain),
                without_hash(emit(named(plain), target), "giz_" + plain))
          << target;
    }
  }
}

TEST(Names, CompileRunAndGetAFileEachInsideTheSourcesFolder) {
  const TemporaryFolder folder;
  const fs::path sources = folder.path() / "a/b/sources";
  const Gpu gpu = open_or_cpu({.device = "cpu", .cache = "off", .sources = sources});
  const Buffer out = gpu.buffer(32);
  for (const std::string& name : odd_names) {
    const Kernel kernel = gpu.compile(name, [&] { return named(name); });
    EXPECT_EQ(kernel.key(), name);
    gpu.run(kernel, 1, 32, {out}, {name.size() + 1});
    EXPECT_EQ(gpu.download(out), std::vector(32, static_cast<float>(name.size() + 1)));
    gpu.run(kernel, 1, 32, {out}, {0});
    EXPECT_TRUE(throws(Kind::fault, {name.substr(0, name.find('\n'))}, [&] { gpu.sync(); }));
  }
  EXPECT_EQ(core::list_folder(sources).size(), std::size(odd_names));
  EXPECT_EQ(std::distance(fs::recursive_directory_iterator(folder.path()), {}), 3 + std::ssize(odd_names));
}

}  // namespace
}  // namespace giz::test
