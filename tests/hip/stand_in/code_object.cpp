// Reading a code object as the runtime does: by the MessagePack metadata in its note.
#include "tests/hip/sections.hpp"
#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

using nlohmann::json;

std::string stamp_of(const char* image) {
  const std::string_view comments = section_named(image, ".comment");
  const std::size_t start = comments.find("gizgpu ");
  return start == comments.npos ? "" : std::string(comments.substr(start, comments.find('\0', start) - start));
}

}  // namespace

std::vector<std::shared_ptr<Kernel>> read_code_object(const void* image) {
  const auto* const bytes = static_cast<const char*>(image);
  require(std::string_view(bytes, 4) == "\177ELF", "the image is no ELF file", Result::invalid_image);
  const json metadata = metadata_of(bytes);
  if (metadata.is_null()) throw Refusal{Result::invalid_image};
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
