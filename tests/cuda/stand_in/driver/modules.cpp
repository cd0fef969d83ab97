// The stand-in's modules and functions. It reads a PTX text's header and signatures, and none of its instructions.
#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {
namespace {

constexpr int threads_per_multiprocessor = 2048, blocks_per_multiprocessor = 32, multiprocessors_per_group = 16;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// The number that follows the first `prefix`, or 0.
unsigned number_after(const std::string& text, std::string_view prefix) {
  const std::size_t at = text.find(prefix);
  return at == text.npos ? 0 : static_cast<unsigned>(std::strtoul(&text[at + prefix.size()], nullptr, 10));
}

/// 80 for PTX 8.0.
unsigned highest_ptx_version(int driver) {
  const int version = (driver / 1000 - 4) * 10 + driver % 1000 / 10;
  return static_cast<unsigned>(driver >= 12060 && driver < 13000 ? version - 1 : version);
}

class Compilation {
 public:
  Compilation(unsigned count, const cu::JitOption* options, void** values) {
    for (unsigned at = 0; at < count; ++at) {
      if (options[at] == cu::JitOption::error_log) log_ = static_cast<char*>(values[at]);
      if (options[at] == cu::JitOption::error_log_bytes) capacity_ = reinterpret_cast<std::uintptr_t>(values[at]);
    }
    require((log_ == nullptr) == (capacity_ == 0), "a log needs both its memory and its size");
  }

  void check(const std::string& ptx) const {
    const unsigned major = number_after(ptx, ".version "), target = number_after(ptx, ".target sm_");
    const unsigned version = major * 10 + number_after(ptx, ".version " + std::to_string(major) + ".");
    const auto capability = static_cast<unsigned>(card().capability);
    const bool for_one_chip = contains(ptx, ".target sm_" + std::to_string(target) + "a");

    expect(std::ranges::all_of(ptx, [](unsigned char c) { return c < 128; }), "unexpected non-ASCII character");
    expect(major != 0 && target != 0, "missing .version or .target");
    expect(version <= highest_ptx_version(state().machine.driver_version), "unsupported .version",
           Result::unsupported_ptx_version);
    expect(for_one_chip ? target == capability : target <= capability, "the .target does not fit the GPU",
           Result::no_binary_for_gpu);
    expect(std::ranges::count(ptx, '{') == std::ranges::count(ptx, '}') && contains(ptx, "{"), "syntax error");
    expect(target >= 90 || !(contains(ptx, "griddepcontrol") || contains(ptx, "cluster")), "needs .target sm_90");
  }

 private:
  void expect(bool holds, const std::string& complaint, Result result = Result::invalid_ptx) const {
    if (holds) return;
    if (log_ != nullptr) log_[("ptxas fatal : " + complaint).copy(log_, capacity_ - 1)] = '\0';
    give(result);
  }

  char* log_ = nullptr;
  std::size_t capacity_ = 0;
};

std::size_t parameter_bytes(const std::string& declaration) {
  const unsigned bits = std::max({number_after(declaration, ".b"), number_after(declaration, ".u"),
                                  number_after(declaration, ".s"), number_after(declaration, ".f")});
  return std::size_t{bits} / 8 * std::max(number_after(declaration, "["), 1U);
}

/// `head` runs from `.entry` to the body.
void read_head(const std::string& head, Function& function) {
  for (std::size_t at = head.find(".param"); at != head.npos; at = head.find(".param", at + 1))
    function.parameter_sizes.push_back(parameter_bytes(head.substr(at, head.find_first_of(",)", at) - at)));
  function.cluster = number_after(head, ".reqnctapercluster");
  function.required_threads = number_after(head, ".reqntid");
  if (const unsigned most = std::max(function.required_threads, number_after(head, ".maxntid")); most != 0)
    function.max_threads = most;
}

int resident_blocks(const Function& function, unsigned threads, std::size_t shared_bytes) {
  require(threads > 0, "there are no threads");
  if (threads > function.max_threads || shared_bytes > function.max_dynamic_shared) return 0;
  constexpr int reserved = 1024;
  return std::min({threads_per_multiprocessor / static_cast<int>(threads), blocks_per_multiprocessor,
                   (card().shared_bytes + reserved) / (static_cast<int>(shared_bytes) + reserved)});
}

void remove_module(cu::Module module) {
  remove(state().modules, module);
  std::erase_if(state().functions, [&](const auto& row) { return row.second.module == module; });
}

}  // namespace

extern "C" {

Result cuModuleLoadDataEx(cu::Module* module, const void* image, unsigned count, cu::JitOption* options,
                          void** values) {
  return serve(__func__, [&] {
    require(image != nullptr, "there is no image");
    const std::string ptx = static_cast<const char*>(image);
    Compilation(count, options, values).check(ptx);
    *module = add(state().modules, Module{.text = ptx});
  });
}

Result cuModuleUnload(cu::Module module) {
  return serve(__func__, [&] {
    require(!find(state().modules, module).is_of_library, "the module is a library's");
    remove_module(module);
  });
}

Result cuLibraryLoadData(cu::Library* library, const void* code, cu::JitOption*, void**, unsigned, cu::LibraryOption*,
                         void**, unsigned) {
  return serve(__func__, [&] {
    require(code != nullptr, "there is no code");
    *library = add(state().libraries, Library{.text = static_cast<const char*>(code)});
  });
}

Result cuLibraryGetModule(cu::Module* module, cu::Library handle) {
  return serve(__func__, [&] {
    Library& library = find(state().libraries, handle);
    Compilation(0, nullptr, nullptr).check(library.text);
    if (library.module == nullptr)
      library.module = add(state().modules, Module{.text = library.text, .is_of_library = true});
    *module = library.module;
  });
}

Result cuLibraryUnload(cu::Library handle) {
  return serve(__func__, [&] {
    if (const cu::Module module = find(state().libraries, handle).module) remove_module(module);
    remove(state().libraries, handle);
  });
}

Result cuModuleGetFunction(cu::Function* handle, cu::Module module, const char* name) {
  return serve(__func__, [&] {
    const std::string& ptx = find(state().modules, module).text;
    const std::string entry = std::string(".entry ") + name;
    const std::size_t at = std::min(ptx.find(entry + "("), ptx.find(entry + " "));
    if (at == ptx.npos) give(Result::not_found);
    Function function = {.module = module, .name = name, .awaits_grid = contains(ptx, "griddepcontrol.wait")};
    read_head(ptx.substr(at, ptx.find('{', at) - at), function);
    *handle = add(state().functions, function);
  });
}

Result cuFuncGetAttribute(int* value, cu::FunctionAttribute attribute, cu::Function handle) {
  return serve(__func__, [&] {
    const Function& function = find(state().functions, handle);
    if (attribute == cu::FunctionAttribute::max_threads_per_block) {
      *value = static_cast<int>(function.max_threads);
    } else if (attribute == cu::FunctionAttribute::required_cluster_width) {
      require(state().machine.driver_version >= 11080, "this driver has no such attribute");
      *value = static_cast<int>(function.cluster);
    } else {
      require(attribute == cu::FunctionAttribute::static_shared_bytes, "there is no such attribute");
      *value = 0;
    }
  });
}

Result cuFuncSetAttribute(cu::Function handle, cu::FunctionAttribute attribute, int value) {
  return serve(__func__, [&] {
    Function& function = find(state().functions, handle);
    if (attribute == cu::FunctionAttribute::non_portable_cluster_size_allowed) {
      function.takes_large_clusters = value != 0;
      return;
    }
    require(attribute == cu::FunctionAttribute::max_dynamic_shared_bytes, "the attribute cannot be set");
    require(value >= 0 && value <= card().shared_bytes, "the card has not that much shared memory");
    function.max_dynamic_shared = static_cast<unsigned>(value);
  });
}

Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, cu::Function handle, int threads,
                                                   std::size_t shared_bytes) {
  return serve(__func__, [&] {
    *blocks =
        resident_blocks(find(state().functions, handle), static_cast<unsigned>(std::max(threads, 0)), shared_bytes);
  });
}

Result cuOccupancyMaxActiveClusters(int* clusters, cu::Function handle, const cu::LaunchConfig* config) {
  return serve(__func__, [&] {
    const Function& function = find(state().functions, handle);
    require(function.cluster > 0 && config->grid.x % function.cluster == 0, "the grid is not made of clusters",
            Result::invalid_cluster_size);
    const int in_group = multiprocessors_per_group * resident_blocks(function, config->block.x, config->shared_bytes);
    *clusters = card().multiprocessors / multiprocessors_per_group * (in_group / static_cast<int>(function.cluster));
  });
}

}  // extern "C"
}  // namespace giz::stand_in
