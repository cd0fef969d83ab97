#include "core/src/kernels/kernel_table.hpp"

namespace giz::core {

const KernelState* KernelTable::find(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = kernels_.find(key);
  return found == kernels_.end() ? nullptr : found->second.get();
}

const KernelState& KernelTable::add(std::unique_ptr<KernelState> kernel, const std::vector<std::string>& requirements) {
  const std::lock_guard lock(mutex_);
  if (!requirements.empty()) kernel->first_requirement = static_cast<std::uint32_t>(requirements_.size() + 1);
  requirements_.insert(requirements_.end(), requirements.begin(), requirements.end());
  const std::string& key = kernel->key;
  return *kernels_.try_emplace(key, std::move(kernel)).first->second;
}

std::string KernelTable::requirement(std::uint32_t number) const {
  const std::lock_guard lock(mutex_);
  return number <= requirements_.size() ? requirements_[number - 1] : "a kernel wrote outside its buffers";
}

}  // namespace giz::core
