#include "plugins/metal/src/msl/vectors.hpp"

#include <algorithm>

#include "plugins/metal/src/msl/spellings.hpp"

namespace giz::metal::msl {

std::string gather(DType dtype, std::span<const std::string> elements) {
  if (elements.size() == 1) return elements[0];
  return formatted("{}{{{}}}", vector_name(dtype, elements.size()), joined(elements));
}

Elements scatter(Body& body, DType dtype, std::size_t count, std::string_view expression) {
  const std::string name = body.fresh_name();
  body.line("const {} {} = {};", vector_name(dtype, count), name, expression);
  if (count == 1) return {name};
  Elements elements;
  for (const char letter : std::string_view("xyzw", count)) elements.push_back(formatted("{}.{}", name, letter));
  return elements;
}

Elements repack(Body& body, const Elements& elements, DType from, DType to) {
  if (from == to) return elements;
  const auto from_bytes = static_cast<std::size_t>(size_of(from)), to_bytes = static_cast<std::size_t>(size_of(to));
  const std::size_t group_bytes = std::max(from_bytes, to_bytes);
  if (group_bytes > 4 * std::min(from_bytes, to_bytes))
    return repack(body, repack(body, elements, from, DType::u32), DType::u32, to);

  const std::size_t taken = group_bytes / from_bytes, given = group_bytes / to_bytes;
  Elements result;
  for (std::size_t at = 0; at < elements.size(); at += taken) {
    const std::string group = gather(from, std::span(elements).subspan(at, taken));
    const Elements parts = scatter(body, to, given, formatted("as_type<{}>({})", vector_name(to, given), group));
    result.insert(result.end(), parts.begin(), parts.end());
  }
  return result;
}

}  // namespace giz::metal::msl
