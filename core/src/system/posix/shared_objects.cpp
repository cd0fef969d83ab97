#include "core/src/system/shared_objects.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#ifdef __linux__
#include <link.h>
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <mach-o/loader.h>
#endif

#include <cerrno>
#include <cstring>
#include <deque>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/process.hpp"

namespace giz::core {
namespace {

/// The loader maps a file that is cut off without a word, and the process then dies of SIGBUS.
void require_whole_library(const fs::path& file) {
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (const int code = errno; opened.get() < 0)
    throw_unavailable("it cannot be read: {}", std::generic_category().message(code));
  const std::optional<std::int64_t> size = size_of_file(opened.get());
  if (!size) throw_unavailable("it is not a file");
  if (*size == 0) throw_unavailable("the file is empty");
#ifdef __linux__
  const auto require_bytes = [&](std::uint64_t offset, std::uint64_t count) {
    const auto whole = static_cast<std::uint64_t>(*size);
    if (offset > whole || count > whole - offset) throw_unavailable("the file is cut off at {} bytes", whole);
  };
  ElfW(Ehdr) header = {};
  const std::span<std::byte> header_bytes = std::as_writable_bytes(std::span(&header, 1));
  read_exactly(opened.get(), 0, header_bytes.first(std::min(sizeof header, static_cast<std::size_t>(*size))));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) throw_unavailable("the file is not a shared library");
  require_bytes(0, sizeof header);
  if (header.e_phentsize != sizeof(ElfW(Phdr))) return;  // For another machine, as the loader will say.
  require_bytes(header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize);
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  require_bytes(header.e_phoff, std::span(segments).size_bytes());
  read_exactly(opened.get(), static_cast<std::int64_t>(header.e_phoff), std::as_writable_bytes(std::span(segments)));
  for (const auto& segment : segments) require_bytes(segment.p_offset, segment.p_filesz);
#endif
}

/// For the program itself the loader knows only the name that it was started by, which may be anything.
bool is_in_the_program([[maybe_unused]] const void* code) {
#ifdef __linux__
  Dl_info holder = {}, program = {};
  return dladdr(code, &holder) == 0 || dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program) == 0 ||
         holder.dli_fbase == program.dli_fbase;
#else
  return false;
#endif
}

// A library may have been loaded by a relative name, which means something only until the program changes folder.
[[maybe_unused]] const fs::path& found_at_load = folder_of_core();

}  // namespace

const plugin::Entry* load_plugin_entry(const fs::path& file) {
  require_whole_library(file);
  std::error_code error;
  boost::dll::shared_library library(file, error, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
  if (error) {
    const char* const cause = dlerror();
    throw_unavailable("it does not load: {}", cause != nullptr ? cause : error.message());
  }
  if (!library.has(plugin::entry_symbol)) throw_unavailable("it lacks the symbol {}", plugin::entry_symbol);
  const auto entry = library.get<const plugin::Entry*()>(plugin::entry_symbol);
  process_table<std::deque<boost::dll::shared_library>>().push_back(std::move(library));
  return entry();
}

void* load_global_library(const std::string& name, std::string& failure) {
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) failure = dlerror();
  return library;
}

void* symbol_in(void* library, const char* name) { return dlsym(library, name); }

fs::path file_holding(const void* code) {
  std::error_code error;
  fs::path binary =
      is_in_the_program(code) ? boost::dll::program_location(error) : boost::dll::symbol_location_ptr(code, error);
  if (!error) binary = fs::canonical(binary, error);
  return error ? fs::path() : binary;
}

const fs::path& folder_of_core() {
  static const auto* const folder =
      new fs::path(file_holding(reinterpret_cast<const void*>(&is_in_the_program)).parent_path());
  return *folder;
}

std::vector<fs::path> library_folders_of_core() {
  std::vector<fs::path> folders;
#ifdef __GLIBC__
  // In glibc an object's link map is its handle.
  Dl_info symbol = {};
  void* object = nullptr;
  Dl_serinfo sizes = {};
  if (dladdr1(reinterpret_cast<void*>(&library_folders_of_core), &symbol, &object, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(object, RTLD_DI_SERINFOSIZE, &sizes) != 0)
    return folders;
  std::vector<Dl_serinfo> listing(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(object, RTLD_DI_SERINFO, listing.data()) != 0) return folders;
  for (const Dl_serpath& entry : std::span(&listing.front().dls_serpath[0], sizes.dls_cnt))
    if (entry.dls_name[0] == '/') folders.emplace_back(entry.dls_name);
#elif defined(__APPLE__)
  Dl_info image = {};
  if (dladdr(reinterpret_cast<void*>(&library_folders_of_core), &image) == 0) return folders;
  const auto* const header = static_cast<const mach_header_64*>(image.dli_fbase);
  const char* next = reinterpret_cast<const char*>(header + 1);
  for (std::uint32_t left = header->ncmds; left > 0; --left) {
    const auto* const command = reinterpret_cast<const load_command*>(next);
    if (command->cmd == LC_RPATH) {
      const fs::path folder = next + reinterpret_cast<const rpath_command*>(command)->path.offset;
      if (folder.is_absolute()) folders.push_back(folder);
    }
    next += command->cmdsize;
  }
#endif
  return folders;
}

}  // namespace giz::core
