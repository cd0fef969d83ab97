// What the core asks before it has a device: the target, a program's source, and which devices there are.
#pragma once

#include <giz/plugin.hpp>

#include <string>
#include <string_view>

#include "device.hpp"

namespace example {

class Plugin : public plugin::Plugin {
 public:
  explicit Plugin(const plugin::Host& host) : host_(host) {}

  Status describe(const char* arch, ir::TargetInfo& target) noexcept override {
    if (*arch != '\0' && arch != architecture) return fail(FailureKind::unavailable, "its one architecture is example");
    // The defaults list the plain tier alone, so the core rewrites tiles, async copies and the rest in that.
    target = ir::TargetInfo{};
    plugin::set_text(target.arch, architecture);
    return {};
  }

  /// A real plugin prints its compiler's language here. This one prints each instruction as it is.
  Status print(const ir::Program& program, const ir::TargetInfo&, plugin::Sink& source) noexcept override {
    return plugin::guarded([&]() -> Status {
      ir::Id id = 0;
      for (const ir::Instruction& instruction : program.instructions) {
        std::string line = std::to_string(id++) + ": " + std::string(ir::info_of(instruction.op).name);
        if (instruction.type.elements != 0)
          line += " " + std::string(name_of(instruction.type.dtype)) + "x" + std::to_string(instruction.type.elements);
        for (const ir::Id operand : program.operands_of(instruction)) line += " " + std::to_string(operand);
        line += " #" + std::to_string(instruction.immediate) + "\n";
        source.append(line.data(), line.size());
      }
      return {};
    });
  }

  [[nodiscard]] const char* source_extension() const noexcept override { return "txt"; }

  /// A real plugin opens its driver here, and where there is none says how to get one.
  Status count_devices(const plugin::Settings&, std::int32_t& count) noexcept override {
    count = 1;
    return {};
  }

  Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
              plugin::Device*& device) noexcept override {
    if (request.imitate != nullptr || request.borrowed != nullptr)
      return fail(FailureKind::unavailable, "it imitates no architecture and borrows no device");
    if (const Status described = describe("", target); !described.ok()) return described;
    plugin::set_text(info.name, "Example device");
    // Only DeviceClass::gpu is ever chosen without being named.
    info.device_class = plugin::DeviceClass::software;
    return create<Device>(device, host_);
  }

  plugin::Extension* query(const char*) noexcept override { return nullptr; }

 protected:
  [[nodiscard]] const plugin::Host& host() const { return host_; }

 private:
  static constexpr std::string_view architecture = "example";

  const plugin::Host& host_;
};

}  // namespace example
