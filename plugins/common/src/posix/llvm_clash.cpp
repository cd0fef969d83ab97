#include "plugins/common/src/llvm_clash.hpp"

#include <dlfcn.h>

#include "codegen/src/support/text.hpp"

#ifdef __GLIBC__
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>
#endif

namespace giz {

#ifdef __GLIBC__
namespace {

/// In the order in which they were loaded.
std::vector<std::string> loaded_llvms() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        if (std::filesystem::path(object->dlpi_name).filename().string().starts_with("libLLVM"))
          static_cast<std::vector<std::string>*>(found)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

template <class Row>
std::vector<Row> read_rows(std::ifstream& file, std::uint64_t offset, std::size_t count) {
  std::vector<Row> rows(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(rows.data()), static_cast<std::streamsize>(count * sizeof(Row)));
  return rows;
}

bool has_unique_symbols(const std::string& path) {
  using Symbol = ElfW(Sym);
  std::ifstream file(path, std::ios::binary);
  const ElfW(Ehdr) header = read_rows<ElfW(Ehdr)>(file, 0, 1).front();
  for (const ElfW(Shdr) & section : read_rows<ElfW(Shdr)>(file, header.e_shoff, header.e_shnum)) {
    if (section.sh_type != SHT_DYNSYM) continue;
    return std::ranges::any_of(read_rows<Symbol>(file, section.sh_offset, section.sh_size / sizeof(Symbol)),
                               [](const Symbol& symbol) { return ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE; });
  }
  return false;
}

}  // namespace

std::optional<std::string> llvm_clash(const std::string& path) {
  const std::vector<std::string> loaded = loaded_llvms();
  const auto own = std::ranges::find(loaded, path);
  if (own == loaded.begin() || own == loaded.end() || !has_unique_symbols(path)) return std::nullopt;
  const auto rival = std::find_if(loaded.begin(), own, has_unique_symbols);
  if (rival == own) return std::nullopt;
  return formatted(
      "{0} cannot run beside {1}, which this process loaded first: the two builds of LLVM would share their data. Let "
      "the process load one of them alone, as GIZLANG_CPU_LIBRARY={0} does for the cpu device.",
      path, *rival);
}
#else
std::optional<std::string> llvm_clash(const std::string& /*path*/) { return std::nullopt; }
#endif

std::optional<std::string> llvm_clash(const VendorLibrary& library) {
  VendorCall<void> of_llvm = {"LLVMContextCreate"};
  Dl_info found = {};
  if (!library.bind(of_llvm) || dladdr(reinterpret_cast<void*>(of_llvm.function), &found) == 0) return std::nullopt;
  return llvm_clash(std::string(found.dli_fname));
}

}  // namespace giz
