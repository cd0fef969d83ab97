// What the driver's status codes mean for a user.
#pragma once

#include <giz/plugin/status.hpp>

#include <string_view>

#include "plugins/cuda/src/driver/cuda_abi.hpp"

namespace giz::cuda {

/// `lost` for the sticky codes, after which the context never works again.
[[nodiscard]] plugin::FailureKind kind_of(cu::Result result);

/// The cause and what to do about it, or nothing where the driver's own text says enough.
[[nodiscard]] std::string_view advice_on(cu::Result result);

}  // namespace giz::cuda
