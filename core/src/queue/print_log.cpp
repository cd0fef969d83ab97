#include "core/src/queue/print_log.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "codegen/src/ir/print_log.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "core/src/device/handles.hpp"

namespace giz {
namespace core {
namespace {

namespace layout = ir::print_log;

using LogHeader = std::array<std::uint32_t, layout::header_words>;

/// The trials' header comes first.
constexpr std::int64_t log_start = 256;
constexpr std::int64_t log_header_bytes = sizeof(LogHeader),
                       log_bytes = log_header_bytes + 4 * std::int64_t{layout::capacity};

void write_header(Backend& backend, plugin::Buffer* memory, std::int64_t offset, const LogHeader& header) {
  backend.check(
      backend.device().write({memory, offset, log_header_bytes}, reinterpret_cast<const std::byte*>(&header)));
}

}  // namespace

void PrintLog::prepare() {
  Turn turn(queues_);
  if (memory_) return;
  note_use(turn);
  plugin::Buffer* memory = nullptr;
  backend_.check(backend_.device().allocate(log_start + round_up(log_bytes, 256), memory));
  Owned<plugin::Buffer> fresh(memory);
  write_header(backend_, memory, 0, {layout::capacity});
  write_header(backend_, memory, log_start, {});
  memory_ = std::move(fresh);
  is_prepared_.store(true, std::memory_order_release);
}

plugin::Region PrintLog::region(const ThreadMode& mode) const {
  if (mode.tape == nullptr && (mode.is_trial || mode.undo_log != nullptr)) return {memory_.get(), 0, log_header_bytes};
  return {memory_.get(), log_start, log_bytes};
}

std::vector<std::string> PrintLog::take_lines() {
  if (ModeScope::current(backend_).is_trial) return {};
  LogHeader header = {};
  std::vector<std::uint32_t> words;
  {
    // One turn, so that no kernel comes between reading the log and emptying it.
    Turn turn(queues_);
    note_use(turn);
    const auto read = [&](std::int64_t offset, std::span<std::uint32_t> to) {
      const std::span<std::byte> bytes = std::as_writable_bytes(to);
      backend_.check(backend_.device().read({memory_.get(), offset, std::ssize(bytes)}, bytes.data()));
    };
    read(log_start, header);
    uses_ = {};  // The host has waited for them.
    if (header[layout::claimed] == 0) return {};
    words.resize(std::min(header[layout::filled], layout::capacity));
    if (!words.empty()) read(log_start + log_header_bytes, words);
    note_use(turn);
    write_header(backend_, memory_.get(), log_start, {});
  }
  std::vector<std::string> lines = layout::read_lines(words);
  if (const std::uint64_t dropped = std::uint64_t{header[layout::dropped_high]} << 32 | header[layout::dropped_low];
      dropped != 0)
    lines.push_back(formatted("gizgpu: {} lines were dropped, since kernels print at most {} KiB between two waits",
                              dropped, layout::capacity / 256));
  return lines;
}

void PrintLog::deliver(const std::vector<std::string>& lines) const {
  std::string unheard;
  for (const std::string& line : lines)
    if (!listeners.notify(line)) unheard.append(line) += '\n';
  if (unheard.empty()) return;
  std::fwrite(unheard.data(), 1, unheard.size(), stdout);
  std::fflush(stdout);
}

}  // namespace core

std::shared_ptr<void> Gpu::on_print(std::function<void(std::string_view)> take_line) const {
  core::Device& device = detail::Handles::device(*this, "on_print");
  if (!take_line) core::Argument{"on_print", "take_line"}.refuse_empty();
  return device.print_log.listeners.add(std::move(take_line));
}

}  // namespace giz
