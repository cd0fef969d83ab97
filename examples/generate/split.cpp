#include "examples/generate/split.hpp"

#include <algorithm>

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

/// One of `count` parts, which differ by at most one `unit`.
Extent nth_part(std::int64_t whole, std::int64_t number, std::int64_t count, std::int64_t unit = 1) {
  const std::int64_t units = (whole + unit - 1) / unit;
  return {whole, units * number / count * unit, std::min(units * (number + 1) / count * unit, whole)};
}

}  // namespace

Share Split::share_of(const DecoderConfig& config) const {
  if (ranks() > std::min(config.heads, config.inner_width))
    refuse("the model has ", config.heads, " heads and a feed-forward of ", config.inner_width, ", so some of the ",
           ranks(), " ranks would get nothing. Run at most ", std::min(config.heads, config.inner_width), '.');
  // Packed weights can be cut only between their groups, and the widest usual ones have 256 columns.
  std::int64_t unit = 256;
  while (unit * ranks() > config.inner_width) unit /= 2;
  const Extent inner_width = nth_part(config.inner_width, rank(), ranks(), unit);

  const std::int64_t keys = config.key_heads, queries_of_key = config.heads / keys;
  if (ranks() <= keys) {
    const Extent key_heads = nth_part(keys, rank(), ranks());
    return {key_heads * queries_of_key, key_heads, inner_width};
  }
  // Some ranks share each key head, and part its queries.
  const auto first_rank_of = [&](std::int64_t key) { return (key * ranks() + keys - 1) / keys; };
  const std::int64_t key = rank() * keys / ranks(), first = first_rank_of(key), before = key * queries_of_key;
  const Extent queries = nth_part(queries_of_key, rank() - first, first_rank_of(key + 1) - first);
  return {{config.heads, before + queries.begin, before + queries.end}, {keys, key, key + 1}, inner_width};
}

giz::Array Split::sum(const giz::Array& part) const {
  if (is_alone()) return part;
  if (!gpu_.batch_invariant()) return group_.all_reduce(part);
  // The order of a library's sum depends on an element's place, and on how many there are.
  const std::vector<giz::Array> parts = group_.all_gather(part).split(ranks(), 0);
  giz::Array total = parts[0];
  for (std::size_t at = 1; at < parts.size(); ++at) total = total + parts[at];
  return total;
}

std::int32_t Split::least(std::int32_t number) const {
  if (is_alone()) return number;
  const giz::Array own = giz::Tensor::from_ints({number}).on(gpu_);
  return static_cast<std::int32_t>(group_.all_reduce(own, giz::Reduce::min).to_tensor().ints()[0]);
}

}  // namespace examples
