#include "core/src/recording/commands.hpp"

#include <cstring>

#include "codegen/src/support/integers.hpp"
#include "core/src/recording/branches.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

RecordedKernel::RecordedKernel(const KernelCall& given)
    : call(given),
      kernel_(given.kernel->shared_from_this()),
      buffers_(given.buffers.begin(), given.buffers.end()),
      words_(given.scalars.begin(), given.scalars.end()),
      arguments_(given.arguments.begin(), given.arguments.end()) {
  call.buffers = buffers_;
  call.scalars = words_;
  if (given.arguments.data() == nullptr) return;
  const ir::Table<std::uint32_t> sizes = kernel_->loaded->parameter_sizes();
  std::size_t words = 0;
  for (const std::uint32_t size : sizes) words += ceil_div(size, 8);
  words_.resize(words);
  arguments_.reserve(1);  // Even with no arguments, their table says what kind of launch this is.
  for (std::size_t at = 0, word = 0; at < sizes.size() && at < arguments_.size(); word += ceil_div(sizes[at++], 8))
    if (arguments_[at] != nullptr) arguments_[at] = std::memcpy(words_.data() + word, arguments_[at], sizes[at]);
  call.arguments = arguments_;
}

Owned<plugin::Recording> make_graph(Backend& backend, const Commands& commands, const StatusWord& status) {
  std::deque<plugin::Launch> launches;
  std::vector<plugin::Command> table;
  const Dependencies dependencies = dependencies_of(commands);
  std::deque<ir::Table<std::uint32_t>> edges;
  for (const Command& command : commands) {
    const auto position = static_cast<std::uint32_t>(table.size());
    const bool follows_last = dependencies.empty() || dependencies[position] == std::vector{position - 1};
    if (const auto* const kernel = std::get_if<RecordedKernel>(&command.action)) {
      table.emplace_back(&launches.emplace_back(kernel->call.bind(status, nullptr)));
      launches.back().may_start_early &= follows_last;
    } else if (const auto* const product = std::get_if<plugin::VendorProduct>(&command.action)) {
      table.emplace_back(product);
    } else if (const auto* const captured = std::get_if<CapturedWork>(&command.action)) {
      table.emplace_back(captured->get());
    } else {
      table.emplace_back(&std::get<RecordedCollective>(command.action).collective);
    }
    if (follows_last) continue;
    edges.push_back({dependencies[position].data(), static_cast<std::uint32_t>(dependencies[position].size())});
    table.back().after = &edges.back();
  }
  plugin::Recording* graph = nullptr;
  const plugin::Status made =
      backend.extensions().graphs->record({table.data(), static_cast<std::uint32_t>(table.size())}, graph);
  if (!made.ok() && made.failure->kind == plugin::FailureKind::unavailable) {
    log_debug("a recording is replayed kernel by kernel: {}", text_of(made.failure->message));
  } else {
    backend.check(made);
  }
  return Owned<plugin::Recording>(made.ok() ? graph : nullptr);
}

}  // namespace giz::core
