// Naming things by their contents.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace giz::core {

/// 32 hexadecimal digits that differ whenever a part does.
[[nodiscard]] std::string digest_of(std::initializer_list<std::string_view> parts);

}  // namespace giz::core
