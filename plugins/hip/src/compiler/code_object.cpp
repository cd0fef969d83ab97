#include "plugins/hip/src/compiler/code_object.hpp"

#include <charconv>
#include <cstring>

#include "plugins/common/src/elf_header.hpp"

namespace giz::hip {
namespace {

/// The most that HIP passes to a kernel.
constexpr std::uint32_t most_argument_bytes = 4096;

[[noreturn]] void throw_damaged(std::string_view problem) {
  throw_failed(FailureKind::compile, "the code object is damaged, or is not for an AMD GPU: {}.", problem);
}

/// A map in the tree of metadata.
class Record {
 public:
  Record(const Comgr& library, Comgr::Owned<comgr::Node> node) : library_(library), node_(std::move(node)) {}

  [[nodiscard]] std::string text(const char* key) const {
    const std::optional<Comgr::Owned<comgr::Node>> field = find(key);
    if (!field) throw_damaged(formatted("its metadata lack {}", key));
    const std::string with_zero = Comgr::bytes_of(library_.get_metadata_string, field->get());
    return with_zero.substr(0, with_zero.find('\0'));
  }

  [[nodiscard]] std::uint32_t number(const char* key) const {
    const std::string digits = text(key);
    std::uint32_t number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc())
      throw_damaged(formatted("its {} is \"{}\"", key, digits));
    return number;
  }

  /// A list that is left out is empty.
  [[nodiscard]] std::vector<Record> list(const char* key) const {
    std::vector<Record> records;
    const std::optional<Comgr::Owned<comgr::Node>> field = find(key);
    std::size_t count = 0;
    if (field) Comgr::check(library_.get_metadata_list_size, field->get(), &count);
    records.reserve(count);
    for (std::size_t at = 0; at < count; ++at)
      records.emplace_back(library_,
                           Comgr::make(library_.destroy_metadata, library_.index_list_metadata, field->get(), at));
    return records;
  }

 private:
  [[nodiscard]] std::optional<Comgr::Owned<comgr::Node>> find(const char* key) const {
    return Comgr::try_make(library_.destroy_metadata, library_.metadata_lookup, node_.get(), key);
  }

  const Comgr& library_;
  Comgr::Owned<comgr::Node> node_;
};

RawEntry entry_of(const Record& kernel) {
  RawEntry entry = {.parameters = {},
                    .max_threads = static_cast<std::int32_t>(kernel.number(".max_flat_workgroup_size")),
                    .static_shared_bytes = kernel.number(".group_segment_fixed_size")};
  for (const Record& parameter : kernel.list(".args")) {
    if (parameter.text(".value_kind").starts_with("hidden_")) continue;  // The runtime fills those.
    const std::uint32_t offset = parameter.number(".offset"), size = parameter.number(".size");
    if (std::uint64_t{offset} + size > most_argument_bytes)
      throw_failed(FailureKind::compile, "the kernel's parameters take over {} bytes.", most_argument_bytes);
    entry.parameters.offsets.push_back(offset);
    entry.parameters.sizes.push_back(size);
  }
  return entry;
}

}  // namespace

bool is_code_object(std::string_view bytes) {
  constexpr std::uint16_t amd_gpu = 224;
  ElfHeader header = {};
  if (bytes.size() < sizeof header || !bytes.starts_with("\177ELF")) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.machine == amd_gpu && header.sections_offset <= bytes.size() &&
         std::uint64_t{header.section_count} * header.section_size <= bytes.size() - header.sections_offset;
}

RawEntry read_raw_entry(const Comgr& library, std::string_view object, std::string_view entry) {
  const Comgr::Owned<comgr::Data> data = library.make_data(comgr::DataKind::executable, object);
  auto root = Comgr::try_make(library.destroy_metadata, library.get_data_metadata, data.get());
  if (!root) throw_damaged("comgr finds no metadata in it");

  std::vector<std::string> names;
  for (const Record& kernel : Record(library, std::move(*root)).list("amdhsa.kernels"))
    if (names.emplace_back(kernel.text(".name")) == entry) return entry_of(kernel);
  throw_failed(FailureKind::compile, "the code object has no kernel {}. It has: {}.", entry,
               names.empty() ? "none" : joined(names));
}

}  // namespace giz::hip
