// The WGSL arrays that hold a kernel's memories.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace giz::webgpu::wgsl {

/// For each buffer parameter, the first one that it shares a binding with: usually itself. WebGPU refuses a buffer that
/// is bound both to be read and to be written, and a compiler may assume that two bindings do not overlap.
using Sharing = std::vector<ir::Id>;

[[nodiscard]] Sharing no_sharing(const ir::Program& program);

/// The arguments have binding 0.
[[nodiscard]] constexpr std::uint32_t binding_of(ir::Id parameter) { return parameter + 1; }

/// An array has one element type, which must serve every access to it.
struct Array {
  std::string name = {};
  /// f16 only for tiles to which halves are stored one by one. Its "words" then have 16 bits.
  DType word = DType::u32;
  /// Words in an element: 1, 2 or 4.
  int width = 1;
  /// The fewest words that a store moves at once.
  int narrowest_store = 4;
  bool is_atomic = false, is_written = false;
  /// Above 0, each run of so many words is followed by 16 unused bytes.
  int row_words = 0;

  [[nodiscard]] std::string element_type() const;
  [[nodiscard]] int halves() const { return static_cast<int>(size_of(word) / 2); }
  // Where the word with that index lies.
  [[nodiscard]] std::int64_t padded(std::int64_t index) const;
  [[nodiscard]] std::string padded(const std::string& index) const;
};

class Storage {
 public:
  Storage(const ir::Program& program, const Sharing& sharing);

  [[nodiscard]] const Array& array_of(ir::Id memory) const { return arrays_[owners_[memory]]; }
  [[nodiscard]] std::string declarations() const;
  /// A matrix unit reads whole rows, so swizzled tiles are padded instead, if `spare_bytes` allow. Gives what it took.
  std::int64_t pad_tiles(std::int64_t spare_bytes);

 private:
  void note_accesses();
  [[nodiscard]] std::set<ir::Id> tiles() const;

  const ir::Program& program_;
  std::vector<ir::Id> owners_;  // For each memory, the one whose array it uses.
  std::vector<Array> arrays_;
};

[[nodiscard]] bool is_access(ir::Op op);
/// The words that an access can move at once: more than one if it is aligned, and has one condition for all or none.
[[nodiscard]] int words_at_once(const ir::Program& program, const ir::Instruction& access);

}  // namespace giz::webgpu::wgsl
