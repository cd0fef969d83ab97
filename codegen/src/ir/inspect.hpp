// Reading a program: its text, its identity, and its arguments.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>
#include <giz/scalar.hpp>
#include <giz/target.hpp>

#include <string>
#include <string_view>

namespace giz::ir {

/// "f32" or "f32x4".
[[nodiscard]] std::string to_string(Type type);
/// "file.cpp:12".
[[nodiscard]] std::string to_string(const SourceLine& line);
/// The program as text, without source lines.
[[nodiscard]] std::string listing(const Program& program);
/// The name that printers give the program's entry point.
[[nodiscard]] std::string entry_name(const Program& program);

/// Bytes that differ whenever the meaning does, for cache keys. Source lines are left out.
[[nodiscard]] std::string fingerprint(const Program& program);
[[nodiscard]] std::string fingerprint(const TargetInfo& target);

/// The public form of a plugin's statement.
[[nodiscard]] Target to_target(const TargetInfo& info, std::string_view kind);

/// The slot of a scalar argument. The number must fit `parameter.declared`.
[[nodiscard]] std::uint64_t encode_scalar(const ScalarParameter& parameter, const Scalar& number);
/// The value of a view's size or stride in one run.
[[nodiscard]] std::int64_t resolve(const Program& program, const Extent& extent, Table<std::uint64_t> scalars);
/// A usage error unless the view, with these scalars, is aligned and lies inside a buffer of that offset and size.
void check_view_arguments(const Program& program, const TiledView& view, Table<std::uint64_t> scalars,
                          std::int64_t buffer_offset, std::int64_t buffer_bytes);

}  // namespace giz::ir
