// What some cases need. Each skips the case where it is missing.
#pragma once

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

inline void need_dtype(const Trial& trial, DType dtype) { trial.need(trial.gpu().supports(dtype), name_of(dtype)); }

/// `body`, after `need_dtype`.
[[nodiscard]] inline std::function<void(Trial&)> in_dtype(DType dtype, std::function<void(Trial&)> body) {
  return [dtype, body = std::move(body)](Trial& trial) {
    need_dtype(trial, dtype);
    body(trial);
  };
}

inline void need_compiled_kernels(const Trial& trial) {
  trial.need(trial.gpu().kind() != "check", "the speed of a device that compiles its kernels");
}

/// For a benchmark whose kernels a dry run has built at smaller sizes. A processor takes it only if it is light.
inline void need_speed(const Trial& trial, bool is_light = false) {
  trial.need(is_light || !trial.target().is_processor(), "the speed of a GPU");
  trial.need(!trial.dry(), "a device that runs its kernels");
}

/// `what` puts those arrays into words.
inline void need_room(const Trial& trial, int arrays, std::int64_t bytes_each, std::string_view what) {
  trial.need(trial.gpu().fits(arrays * bytes_each) && trial.target().max_buffer_bytes >= bytes_each,
             std::string("room for ").append(what));
}

}  // namespace giz::conformance
