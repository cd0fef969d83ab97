// The pieces of a GGUF file, for tests that need one which no writer would make.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace giz::test::gguf {

template <class T>
std::string number(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}
inline std::string word32(std::uint32_t value) { return number(value); }
inline std::string word64(std::uint64_t value) { return number(value); }
inline std::string text(const std::string& value) { return word64(value.size()) + value; }

// The numbers of some types of values.
inline constexpr std::uint32_t u32_type = 4, string_type = 8, array_type = 9;

inline std::string key(const std::string& name, std::uint32_t type, const std::string& value) {
  return text(name) + word32(type) + value;
}

/// `sizes` are innermost first.
inline std::string record(const std::string& name, const std::vector<std::uint64_t>& sizes, std::uint32_t type,
                          std::uint64_t offset = 0) {
  std::string bytes = text(name) + word32(static_cast<std::uint32_t>(sizes.size()));
  for (const std::uint64_t size : sizes) bytes += word64(size);
  return bytes + word32(type) + word64(offset);
}

inline std::string file(const std::vector<std::string>& keys, const std::vector<std::string>& records = {},
                        const std::string& data = "") {
  std::string bytes = "GGUF" + word32(3) + word64(records.size()) + word64(keys.size());
  for (const std::string& each : keys) bytes += each;
  for (const std::string& each : records) bytes += each;
  if (!data.empty()) bytes.resize((bytes.size() + 31) / 32 * 32);
  return bytes + data;
}

}  // namespace giz::test::gguf
