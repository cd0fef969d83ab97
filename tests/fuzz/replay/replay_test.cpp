// The fuzz targets without a fuzzer: on their seeds, on what fuzzing has found, and on seeded damage.
#include <random>

#include "core/src/system/files.hpp"
#include "tests/fuzz/targets/targets.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/effort.hpp"

namespace giz::fuzz {
namespace {

std::string damaged(std::string text, std::mt19937& random) {
  for (auto changes = 1 + random() % 3; changes > 0 && !text.empty(); --changes) {
    const std::size_t at = random() % text.size(), from = random() % text.size();
    switch (random() % 8) {
      case 0: text.erase(at, random() % 8); break;
      case 1: text.insert(at, text.substr(from, random() % 8)); break;
      case 2: text[at] = static_cast<char>(random()); break;
      case 3: text[at] = static_cast<char>(text[at] ^ (1 << random() % 8)); break;
      case 4: text[at] = static_cast<char>(text[at] + random() % 5 - 2); break;
      default: text[at] = text[from];
    }
  }
  return text;
}

TEST(Fuzz, SeedsAreAcceptedAndDamageIsHarmless) {
  for (const Target& target : all_targets()) {
    SCOPED_TRACE(target.name);
    for (const std::string& seed : target.seeds) EXPECT_EQ(target.run(seed), Verdict::accepted) << seed;
    std::mt19937 random(1);
    int refusals = 0;
    for (std::int64_t round = 0; round < test::rounds(400, 50'000); ++round) {
      const std::string input = damaged(target.seeds[random() % target.seeds.size()], random);
      EXPECT_NO_THROW(refusals += target.run(input) == Verdict::refused) << testing::PrintToString(input);
    }
    EXPECT_GT(refusals, 40);
  }
}

TEST(Fuzz, FindingsStayMended) {
  std::size_t replayed = 0;
  const std::vector<std::filesystem::path> findings = core::list_folder(GIZGPU_FINDINGS);
  for (const Target& target : all_targets()) {
    for (const std::filesystem::path& file : findings) {
      if (file.extension() != "." + target.name) continue;
      EXPECT_NO_THROW(target.run(core::read_file(file, INT32_MAX).value())) << file;
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0U);
  EXPECT_EQ(replayed, findings.size()) << "a finding's extension names its target";
}

}  // namespace
}  // namespace giz::fuzz
