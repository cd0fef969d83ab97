// A collective's arrays, where the host can reach them.
#pragma once

#include <memory>

#include "core/src/queue/queues.hpp"

namespace giz::core {

/// The device's own memory if that is mapped, or else a copy. They may be used between turns.
class HostRegions {
 public:
  /// Waits for the work before it.
  HostRegions(Turn& turn, Backend& backend, const plugin::Collective& collective);

  [[nodiscard]] std::byte* to() const { return to_; }
  [[nodiscard]] const std::byte* from() const { return from_; }
  /// Whether the device lacks the result until `write_back`.
  [[nodiscard]] bool is_result_staged() const { return staged_ && result_.bytes > 0; }
  void write_back(Turn& turn) const;

 private:
  Backend& backend_;
  plugin::Region result_;
  std::unique_ptr<std::byte[]> staged_;
  std::byte *to_, *from_;
};

}  // namespace giz::core
