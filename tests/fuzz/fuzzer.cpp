// libFuzzer's way in: fuzzer --target=NAME [its own options] CORPUS.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/src/system/files.hpp"
#include "tests/fuzz/targets/targets.hpp"

namespace {

giz::fuzz::Target chosen;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  const std::vector<giz::fuzz::Target> all = giz::fuzz::all_targets();
  const auto found = std::ranges::find_if(
      all, [&](const giz::fuzz::Target& target) { return *count > 2 && (*words)[1] == "--target=" + target.name; });
  if (found == all.end()) {
    for (const giz::fuzz::Target& target : all) std::puts(target.name.c_str());
    std::exit(*count == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  chosen = *found;
  const std::filesystem::path corpus = (*words)[*count - 1];
  giz::core::create_folder(corpus);
  for (std::size_t at = 0; at < chosen.seeds.size(); ++at)
    giz::core::replace_file(corpus / ("seed" + std::to_string(at)), chosen.seeds[at]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  chosen.run({data, size});
  return 0;
}
