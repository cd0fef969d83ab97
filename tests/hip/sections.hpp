// The sections of a code object, for the stand-ins of both the runtime and comgr.
#pragma once

#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>
#include <string_view>

#include "codegen/src/support/integers.hpp"

namespace giz::hip::stand_in {

template <class T>
T read_at(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Of a 64-bit ELF file. Empty if there is none.
inline std::string_view section_named(const char* image, std::string_view name) {
  struct Section {
    std::uint32_t name, type;
    std::uint64_t flags, address, offset, bytes, others[3];
  };
  constexpr int table_at = 40, count_at = 60, names_at = 62;
  const char* const table = image + read_at<std::uint64_t>(image + table_at);
  const auto section = [&](int at) { return read_at<Section>(table + at * sizeof(Section)); };
  const char* const names = image + section(read_at<std::uint16_t>(image + names_at)).offset;
  for (int at = 0; at < read_at<std::uint16_t>(image + count_at); ++at)
    if (names + section(at).name == name) return {image + section(at).offset, section(at).bytes};
  return {};
}

/// From the MessagePack in its note. Null if there is none.
inline nlohmann::json metadata_of(const char* image) {
  struct Note {
    std::uint32_t name_bytes, bytes, type;
  };
  const std::string_view note = section_named(image, ".note");
  if (note.empty()) return nullptr;
  const auto header = read_at<Note>(&note.front());
  return nlohmann::json::from_msgpack(note.substr(sizeof header + round_up(header.name_bytes, 4), header.bytes));
}

}  // namespace giz::hip::stand_in
