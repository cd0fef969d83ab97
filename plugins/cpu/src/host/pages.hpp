// Whole pages from the system, for machine code.
#pragma once

#include <cstddef>
#include <string_view>

namespace giz::cpu {

[[nodiscard]] std::size_t page_bytes();

/// Whether the system would give the process that much more memory now.
[[nodiscard]] bool has_room_for(std::size_t bytes);

/// `__chkstk`, which code for Windows calls before it takes more than a page of stack. Null elsewhere.
[[nodiscard]] const void* stack_probe();

/// One mapping, whose pages can run but not be written. They cost memory only while they hold code.
///
/// Offsets are multiples of the page size. Threads may work on different pages at once, while others run.
class CodePages {
 public:
  /// Throws `memory`, or `unavailable` if the system lets this process make no code.
  explicit CodePages(std::size_t bytes);
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;
  ~CodePages();

  [[nodiscard]] const std::byte* data() const { return data_; }
  /// The pages that it touches cannot run meanwhile. Throws as the constructor does.
  void write(std::size_t offset, std::string_view code);
  /// Gives the pages' memory back to the system.
  void discard(std::size_t offset, std::size_t bytes);

 private:
  std::byte* data_;
  std::size_t bytes_;
};

}  // namespace giz::cpu
