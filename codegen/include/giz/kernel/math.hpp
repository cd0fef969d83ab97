// Elementary functions of floats. They are written in the kernel language, so they give the same bits on every device.
#pragma once

#include <giz/kernel/value.hpp>

namespace giz {

[[nodiscard]] Value exp(Operand x);
[[nodiscard]] Value log(Operand x);
[[nodiscard]] Value tanh(Operand x);
[[nodiscard]] Value erf(Operand x);
[[nodiscard]] Value sin(Operand x);
[[nodiscard]] Value cos(Operand x);

}  // namespace giz
