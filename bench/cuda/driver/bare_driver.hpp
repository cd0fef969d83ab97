// NVIDIA's driver with nothing on top: the floor under any runtime. It shares no code with the plugin that it is
// compared with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace giz::bench {

/// The first GPU. What it takes from the driver lasts until the process ends. Each method waits for its work.
class BareDriver {
 public:
  /// Starts the driver and makes the context current.
  BareDriver();

  /// Compiles the empty kernel, and makes a graph that runs it `recorded` times.
  void prepare_launches(int recorded);
  void launch(int times) const;
  void replay() const;
  /// From the driver's stream-ordered pool.
  void allocate_and_free(std::size_t bytes, int times) const;

  /// Takes device memory for the file, and a stream and pinned memory for each reader.
  void prepare_reads(const std::filesystem::path& file, int readers);
  /// Each reader copies every so many pieces, one at a time.
  void read_file() const;
  /// Of what `read_file` has read.
  [[nodiscard]] std::vector<std::byte> bytes_on_device(std::size_t offset, std::size_t count) const;

 private:
  struct DriverObject;
  using Handle = DriverObject*;
  struct Reader {
    Handle stream = nullptr;
    std::byte* staging = nullptr;
  };

  void queue_launches(int times) const;
  void read_share(std::size_t reader) const;

  Handle context_ = nullptr, stream_ = nullptr, kernel_ = nullptr, graph_ = nullptr;
  int file_ = -1;
  std::size_t file_bytes_ = 0;
  std::uint64_t memory_ = 0;
  std::vector<Reader> readers_;
};

}  // namespace giz::bench
