// Reading a code object as the runtime does: by the MessagePack metadata in its note.
#include <elf.h>

#include <nlohmann/json.hpp>

#include "codegen/src/support/integers.hpp"
#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

using nlohmann::json;

template <class T>
T read(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Empty if there is none.
std::string_view section_named(const char* image, std::string_view name) {
  const auto header = read<Elf64_Ehdr>(image);
  const auto section = [&](int at) { return read<Elf64_Shdr>(image + header.e_shoff + at * sizeof(Elf64_Shdr)); };
  for (int at = 0; at < header.e_shnum; ++at)
    if (image + section(header.e_shstrndx).sh_offset + section(at).sh_name == name)
      return {image + section(at).sh_offset, section(at).sh_size};
  return {};
}

json metadata_of(const char* image) {
  const std::string_view note = section_named(image, ".note");
  if (note.empty()) throw Refusal{Result::invalid_image};
  const auto header = read<Elf64_Nhdr>(&note.front());
  return json::from_msgpack(note.substr(sizeof header + round_up(header.n_namesz, 4), header.n_descsz));
}

std::string stamp_of(const char* image) {
  const std::string_view comments = section_named(image, ".comment");
  const std::size_t start = comments.find("gizgpu ");
  return start == comments.npos ? "" : std::string(comments.substr(start, comments.find('\0', start) - start));
}

}  // namespace

std::vector<std::shared_ptr<Kernel>> read_code_object(const void* image) {
  const auto* const bytes = static_cast<const char*>(image);
  require(std::memcmp(bytes, ELFMAG, SELFMAG) == 0, "the image is no ELF file", Result::invalid_image);
  const json metadata = metadata_of(bytes);
  if (metadata.at("amdhsa.target") != "amdgcn-amd-amdhsa--" + card().target) throw Refusal{Result::no_binary_for_gpu};

  std::vector<std::shared_ptr<Kernel>> kernels;
  for (const json& facts : metadata.at("amdhsa.kernels")) {
    Kernel kernel = {.name = facts.at(".name"),
                     .max_threads = facts.at(".max_flat_workgroup_size"),
                     .wave_size = facts.at(".wavefront_size"),
                     .shared_bytes = facts.at(".group_segment_fixed_size"),
                     .stamp = stamp_of(bytes),
                     .chip = card().target.substr(0, card().target.find(':'))};
    require(std::cmp_equal(kernel.wave_size, card().wave_size), "the kernel's waves are not the card's");
    for (const json& parameter : facts.value(".args", json::array())) {
      const std::string kind = parameter.at(".value_kind");
      require(kind != "hidden_hostcall_buffer", "the kernel needs PCIe atomics, which many machines lack");
      if (!kind.starts_with("hidden_"))
        kernel.parameters.push_back({parameter.at(".offset"), parameter.at(".size"), kind == "global_buffer"});
    }
    kernels.push_back(std::make_shared<Kernel>(std::move(kernel)));
  }
  return kernels;
}

}  // namespace giz::hip::stand_in
