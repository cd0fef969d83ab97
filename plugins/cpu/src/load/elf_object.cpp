// The layouts and numbers are those of the System V ABI. Only Linux has a header for them.
#include "plugins/cpu/src/load/elf_object.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "plugins/common/src/elf_header.hpp"

namespace giz::cpu {
namespace {

struct SectionHeader {
  std::uint32_t name, type;
  std::uint64_t flags, address, offset, size;
  std::uint32_t link, info;
  std::uint64_t alignment, entry_size;
};
struct SymbolEntry {
  std::uint32_t name;
  std::uint8_t info, visibility;
  std::uint16_t section;
  std::uint64_t value, size;
};
struct RelocationEntry {
  std::uint64_t offset;
  std::uint32_t type, symbol;
  std::int64_t addend;
};
static_assert(sizeof(SectionHeader) == 64 && sizeof(SymbolEntry) == 24 && sizeof(RelocationEntry) == 24);

constexpr std::string_view elf64_little_endian = "\177ELF\2\1\1";
constexpr std::uint16_t et_rel = 1, shn_undef = 0;
constexpr std::uint32_t sht_symtab = 2, sht_rela = 4, sht_nobits = 8, sht_rel = 9;
constexpr std::uint64_t shf_write = 1, shf_alloc = 2, shf_execinstr = 4;

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse_object("it is cut short");
  return bytes.substr(offset, size);
}

template <class Entry>
std::vector<Entry> entries_of(std::string_view table) {
  if (table.size() % sizeof(Entry) != 0) refuse_object("a table ends within an entry");
  std::vector<Entry> entries(table.size() / sizeof(Entry));
  std::ranges::copy(table, reinterpret_cast<char*>(entries.data()));
  return entries;
}

class Reader {
 public:
  explicit Reader(std::string_view file) : file_(file) {}

  ElfObject read() && {
    read_headers();
    for (const SectionHeader& header : headers_) kept_as_.push_back(keep_if_loaded(header));
    const auto symbols = std::ranges::find(headers_, sht_symtab, &SectionHeader::type);
    if (symbols == headers_.end()) refuse_object("it has no symbols");
    read_symbols(*symbols);
    for (const SectionHeader& header : headers_) {
      if (header.type == sht_rel) refuse_object("it has relocations without addends");
      if (header.type == sht_rela) read_relocations(header);
    }
    return std::move(object_);
  }

 private:
  [[nodiscard]] std::string_view bytes_of(const SectionHeader& header) const {
    return header.type == sht_nobits ? std::string_view() : slice(file_, header.offset, header.size);
  }

  [[nodiscard]] std::size_t checked_section(std::uint32_t index) const {
    if (index >= headers_.size()) refuse_object("a table names a section that is not there");
    return index;
  }

  void read_headers() {
    if (!file_.starts_with(elf64_little_endian)) refuse_object("it is no 64-bit ELF file");
    const ElfHeader header = entries_of<ElfHeader>(slice(file_, 0, sizeof(ElfHeader))).front();
    if (header.type != et_rel || header.section_size != sizeof(SectionHeader)) refuse_object("it is no object file");
    object_.machine = header.machine;
    headers_ =
        entries_of<SectionHeader>(slice(file_, header.sections_offset, header.section_count * sizeof(SectionHeader)));

    // Otherwise a small file could ask for any amount of memory.
    std::uint64_t total = 0;
    for (const SectionHeader& section : headers_) total += bytes_of(section).size();
    if (total > file_.size()) refuse_object("its sections overlap");
  }

  std::optional<std::size_t> keep_if_loaded(const SectionHeader& header) {
    if ((header.flags & shf_alloc) == 0 || header.size == 0) return std::nullopt;
    if ((header.flags & shf_write) != 0 || header.type == sht_nobits) refuse_object("it has variables");
    const std::uint64_t alignment = std::max<std::uint64_t>(header.alignment, 1);
    if (!is_power_of_two(alignment)) refuse_object("a section's alignment is no power of two");
    object_.sections.push_back({bytes_of(header), alignment, (header.flags & shf_execinstr) != 0});
    return object_.sections.size() - 1;
  }

  void read_symbols(const SectionHeader& header) {
    using Kind = ElfObject::Symbol::Kind;
    const std::string_view names = bytes_of(headers_[checked_section(header.link)]);
    for (const SymbolEntry& entry : entries_of<SymbolEntry>(bytes_of(header))) {
      const std::size_t name_end = names.find('\0', entry.name);
      if (name_end == std::string_view::npos) refuse_object("a symbol's name has no end");
      ElfObject::Symbol symbol = {.name = names.substr(entry.name, name_end - entry.name)};
      if (entry.section == shn_undef) {
        symbol.kind = Kind::undefined;
      } else if (entry.section < kept_as_.size() && kept_as_[entry.section]) {
        symbol = {symbol.name, Kind::in_section, *kept_as_[entry.section], entry.value};
        if (symbol.offset > object_.sections[symbol.section].bytes.size())
          refuse_object("a symbol lies outside its section");
      }
      object_.symbols.push_back(symbol);
    }
  }

  void read_relocations(const SectionHeader& header) {
    const std::optional<std::size_t> section = kept_as_[checked_section(header.info)];
    if (!section) return;
    for (const RelocationEntry& entry : entries_of<RelocationEntry>(bytes_of(header))) {
      if (entry.offset >= object_.sections[*section].bytes.size())
        refuse_object("a relocation lies outside its section");
      if (entry.symbol >= object_.symbols.size()) refuse_object("a relocation names a symbol that is not there");
      if (!std::in_range<std::int32_t>(entry.addend)) refuse_object("a relocation's addend is out of range");
      object_.relocations.push_back(
          {*section, entry.symbol, entry.offset, entry.type, static_cast<std::int32_t>(entry.addend)});
    }
  }

  std::string_view file_;
  std::vector<SectionHeader> headers_;
  std::vector<std::optional<std::size_t>> kept_as_;  // For each header, its place among the object's sections.
  ElfObject object_;
};

}  // namespace

void refuse_object(std::string_view problem) {
  throw_error(GpuError::Kind::compile, "the kernel's object does not link: {}", problem);
}

ElfObject read_elf_object(std::string_view file) { return Reader(file).read(); }

}  // namespace giz::cpu
