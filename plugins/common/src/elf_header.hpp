// The start of a 64-bit ELF file. Not every system has <elf.h>.
#pragma once

#include <cstdint>

namespace giz {

struct ElfHeader {
  char identity[16];
  std::uint16_t type, machine;
  std::uint32_t version;
  std::uint64_t entry, segments_offset, sections_offset;
  std::uint32_t flags;
  std::uint16_t header_size, segment_size, segment_count, section_size, section_count, section_names;
};
static_assert(sizeof(ElfHeader) == 64);

}  // namespace giz
