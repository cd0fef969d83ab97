// Refusing a tiling that a part cannot work with.
#pragma once

#include <giz/tile/mainloop.hpp>

#include <string_view>

#include "codegen/src/support/integers.hpp"

namespace giz::tiles {

/// Throws a usage error in the name of `part`, which shows the tiling, unless `holds`. `need` follows "it needs".
void expect_tiling(std::string_view part, const Tiling& tiling, bool holds, std::string_view need);

/// The tiling, if its tile and cluster are sound.
[[nodiscard]] Tiling with_valid_tile(std::string_view part, const Tiling& tiling);
/// The tiling, if its parts and stages are sound too.
[[nodiscard]] Tiling with_valid_parts(std::string_view part, const Tiling& tiling);

/// Whether a mainloop's workgroups take one piece of work, or go on to more.
enum class Workgroups : std::uint8_t { single, persistent };

/// Throws a usage error unless the parts were made for this tiling, and for each other.
void expect_agreement(std::string_view mainloop, const Tiling& tiling, const Scheduler& scheduler,
                      const Epilogue& epilogue, Workgroups workgroups = Workgroups::single);
void expect_agreement(std::string_view mainloop, const Tiling& tiling, const Product& product,
                      Workgroups workgroups = Workgroups::single);
/// For a mainloop that takes all of K.
void expect_whole_k(std::string_view mainloop, const Scheduler& scheduler);

/// Throws a usage error unless the Builder's workgroups have that many threads.
void expect_threads(std::string_view part, Builder& k, int threads);

}  // namespace giz::tiles
