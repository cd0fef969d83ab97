#include "plugins/cpu/src/load/link.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "codegen/src/support/fused.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "plugins/cpu/src/host/pages.hpp"
#include "plugins/cpu/src/load/elf_object.hpp"
#include "plugins/cpu/src/load/relocations.hpp"

namespace giz::cpu {
namespace {

using Symbol = ElfObject::Symbol;

// Far more than any kernel's values take, and little enough that no sum over threads overflows.
constexpr std::int64_t max_frame_bytes = std::int64_t{1} << 40;

// What LLVM calls where the processor has no instruction. All of them are exact, so every C library gives the same.
std::uint64_t library_function(std::string_view name) {
  const auto function = [](std::string_view its_name, auto* address) {
    return std::pair(its_name, reinterpret_cast<std::uint64_t>(address));
  };
  const auto rounding = [&](std::string_view its_name, double (*address)(double)) {
    return function(its_name, address);
  };
  // Kernels always round to nearest even, so nearbyint is roundeven.
  const std::pair<std::string_view, std::uint64_t> functions[] = {
      function("memcpy", &std::memcpy),
      function("memmove", &std::memmove),
      function("memset", &std::memset),
      function("fmaf", &::fmaf),
      function("floorf", &::floorf),
      function("ceilf", &::ceilf),
      function("truncf", &::truncf),
      function("roundevenf", &::nearbyintf),
      function("fma", static_cast<double (*)(double, double, double)>(&fused_multiply_add)),
      rounding("floor", &::floor),
      rounding("ceil", &::ceil),
      rounding("trunc", &::trunc),
      rounding("roundeven", &::nearbyint),
      function("__chkstk", stack_probe()),
  };
  for (const auto& [known, address] : functions)
    if (known == name && address != 0) return address;
  refuse_object(formatted("it calls `{}`, which the cpu device does not define", name));
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

class Linker {
 public:
  Linker(ElfObject object, const MachineRules& rules) : object_(std::move(object)), rules_(rules) {
    if (object_.machine != rules.machine) refuse_object("it is for another processor");
  }

  LinkedKernel link(const KernelSymbols& symbols) && {
    for (const ElfObject::Section& section : object_.sections)
      section_offsets_.push_back(append(section.bytes, section.alignment));
    for (const ElfObject::Relocation& relocation : object_.relocations) relocate(relocation);

    const Symbol &entry = defined(symbols.entry), &frames = defined(symbols.frame_bytes);
    if (!object_.sections[entry.section].is_code) refuse_object("its entry is not code");
    const auto entry_offset = static_cast<std::size_t>(offset_of(entry.section, entry.offset, 1));
    const auto frame_bytes = read<std::int64_t>(offset_of(frames.section, frames.offset, sizeof(std::int64_t)));
    if (frame_bytes < 0 || frame_bytes > max_frame_bytes) refuse_object("the size of its frames is out of range");
    return {std::move(code_), entry_offset, frame_bytes};
  }

 private:
  std::int64_t append(std::string_view bytes, std::uint64_t alignment) {
    if (std::cmp_greater(alignment, code_alignment)) refuse_object("a section is aligned to more than a page");
    code_.resize(round_up(code_.size(), alignment));
    const std::int64_t offset = std::ssize(code_);
    code_ += bytes;
    return offset;
  }

  template <class T>
  [[nodiscard]] T read(std::int64_t offset) const {
    T value = {};
    std::memcpy(&value, code_.data() + offset, sizeof(T));
    return value;
  }

  [[nodiscard]] std::int64_t offset_of(std::size_t section, std::uint64_t offset, std::size_t bytes) const {
    if (offset + bytes > object_.sections[section].bytes.size())
      refuse_object("a value crosses the end of its section");
    return section_offsets_[section] + static_cast<std::int64_t>(offset);
  }

  [[nodiscard]] const Symbol& defined(std::string_view name) const {
    const auto found = std::ranges::find(object_.symbols, name, &Symbol::name);
    if (found == object_.symbols.end() || found->kind != Symbol::Kind::in_section)
      refuse_object(formatted("it does not define `{}`", name));
    return *found;
  }

  std::int64_t stub_for(std::string_view function) {
    if (const auto found = stubs_.find(function); found != stubs_.end()) return found->second;
    const std::uint64_t address = library_function(function);
    const std::int64_t stub = append(bytes_of(rules_.stub), sizeof(address));
    append(bytes_of(address), sizeof(address));
    return stubs_[function] = stub;
  }

  std::int64_t target_of(const Symbol& symbol, RelocationType::Target target) {
    using Target = RelocationType::Target;
    if (symbol.kind == Symbol::Kind::in_section && target != Target::address_slot)
      return offset_of(symbol.section, symbol.offset, 0);
    if (symbol.kind != Symbol::Kind::undefined || target == Target::symbol)
      refuse_object(formatted("it needs the address of `{}`", symbol.name));
    return stub_for(symbol.name) + (target == Target::address_slot ? std::ssize(rules_.stub) : 0);
  }

  void relocate(const ElfObject::Relocation& relocation) {
    const RelocationType& type = rules_.relocation_type(relocation.type);
    const std::int64_t target = target_of(object_.symbols[relocation.symbol], type.target) + relocation.addend;
    const std::int64_t place = offset_of(relocation.section, relocation.offset, sizeof(std::uint32_t));
    const std::uint32_t word = type.apply(read<std::uint32_t>(place), place, target);
    std::memcpy(code_.data() + place, &word, sizeof(word));
  }

  const ElfObject object_;
  const MachineRules& rules_;
  std::string code_;
  std::vector<std::int64_t> section_offsets_;
  std::map<std::string_view, std::int64_t> stubs_;
};

}  // namespace

LinkedKernel link_kernel(std::string_view object, const KernelSymbols& symbols, InstructionSet instruction_set) {
  return Linker(read_elf_object(object), rules_of(instruction_set)).link(symbols);
}

}  // namespace giz::cpu
