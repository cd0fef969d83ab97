// Asserting on errors.
#pragma once

#include <gtest/gtest.h>
#include <giz/error.hpp>

#include <initializer_list>
#include <string_view>

namespace giz::test {

using Kind = GpuError::Kind;

/// Whether `work` throws a GpuError of that kind whose text holds every one of `parts`.
template <class F>
testing::AssertionResult throws(Kind kind, std::initializer_list<std::string_view> parts, F&& work) {
  try {
    static_cast<void>(work());
  } catch (const GpuError& error) {
    const std::string_view text = error.what();
    if (error.kind() != kind)
      return testing::AssertionFailure() << "the error is of kind " << static_cast<int>(error.kind()) << ": " << text;
    for (const std::string_view part : parts)
      if (text.find(part) == text.npos) return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace giz::test
