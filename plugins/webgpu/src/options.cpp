#include "plugins/webgpu/src/options.hpp"

#include <algorithm>
#include <charconv>
#include <giz/list.hpp>

#include "plugins/common/src/failure.hpp"

namespace giz::webgpu {
namespace {

constexpr int largest_batch = 4096;

[[noreturn]] void refuse(const char* key, std::string_view value, std::string_view wanted) {
  throw_failed(FailureKind::usage, "the setting webgpu.{} is \"{}\", but must be {}", key, value, wanted);
}

/// Sets `answer` if the key is set. The first word of each list is the usual one.
void read_either(const plugin::Settings& settings, const char* key, List<std::string_view> yes,
                 List<std::string_view> no, bool& answer) {
  const char* const value = settings.get(key);
  if (value == nullptr) return;
  std::string word = value;
  for (char& letter : word)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  answer = std::ranges::count(yes, word) != 0;
  if (!answer && std::ranges::count(no, word) == 0) refuse(key, value, formatted("{} or {}", yes[0], no[0]));
}

void read_switch(const plugin::Settings& settings, const char* key, bool& is_on) {
  read_either(settings, key, {"on", "true", "yes", "1"}, {"off", "false", "no", "0"}, is_on);
}

int batch_in(std::string_view text) {
  int batch = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), batch);
  if (error != std::errc() || end != text.data() + text.size() || batch < 1 || batch > largest_batch)
    refuse("batch", text, formatted("a whole number from 1 to {}", largest_batch));
  return batch;
}

}  // namespace

Options Options::read(const plugin::Settings& settings) {
  Options options;
  if (const char* const library = settings.get("library")) options.library = library;
  if (const char* const name = settings.get("name")) options.name = name;
  if (const char* const batch = settings.get("batch")) options.batch = batch_in(batch);
  read_either(settings, "power", {"low"}, {"high"}, options.low_power);
  read_either(settings, "limits", {"adapter"}, {"default"}, options.adapter_limits);
  read_switch(settings, "f16", options.f16);
  read_switch(settings, "subgroups", options.subgroups);
  read_switch(settings, "trust_version", options.trust_version);
  return options;
}

}  // namespace giz::webgpu
