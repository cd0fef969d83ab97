// One open GPU.
#pragma once

#include <giz/plugin/device.hpp>

#include <memory>

#include "plugins/metal/src/objc/runtime.hpp"

namespace giz::metal {

/// `objc` is the runtime that `device` came from.
[[nodiscard]] plugin::Device* open_device(std::shared_ptr<const Runtime> objc, Ref<mtl::Device> device);

}  // namespace giz::metal
