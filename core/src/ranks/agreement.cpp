#include "core/src/ranks/agreement.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

using CollectiveKind = plugin::Collective::Kind;

const char* name_of_call(CollectiveKind kind, bool is_barrier) {
  constexpr const char* names[] = {"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                   "broadcast",  "send",       "receive"};
  return is_barrier ? "barrier" : names[static_cast<std::size_t>(kind) % std::size(names)];
}

}  // namespace

std::uint64_t folded_digest(std::uint64_t digest, std::uint64_t word) {
  return std::rotl((digest ^ word) * 0x9E3779B97F4A7C15, 29) + 1;
}

const char* GroupCall::name() const { return name_of_call(kind, is_barrier); }

CallNote::CallNote(const GroupCall& call)
    : kind(call.kind),
      root(call.kind == CollectiveKind::broadcast ? call.peer : 0),
      reduction(static_cast<std::uint16_t>(call.reduction)),
      dtype(static_cast<std::uint16_t>(call.dtype)),
      axes(static_cast<std::uint8_t>(call.shape.size())),
      is_barrier(call.is_barrier ? 1 : 0) {
  std::ranges::copy(call.shape, shape);
}

const char* CallNote::name() const { return name_of_call(kind, is_barrier != 0); }

std::uint64_t CallNote::signature() const {
  const auto as_sent = static_cast<std::uint64_t>(kind == CollectiveKind::receive ? CollectiveKind::send : kind);
  std::uint64_t digest = folded_digest(as_sent, static_cast<std::uint64_t>(root) << 8);
  digest = folded_digest(
      digest, std::uint64_t{reduction} << 48 | std::uint64_t{dtype} << 32 | std::uint64_t{is_barrier} << 16 | axes);
  for (const std::int64_t size : std::span(shape, std::min<std::size_t>(axes, most_axes)))
    digest = folded_digest(digest, static_cast<std::uint64_t>(size));
  return digest;
}

bool CallNote::fits(const CallNote& other) const {
  return signature() == other.signature() && (kind != other.kind) == is_pairwise() &&
         is_only_recorded == other.is_only_recorded;
}

std::string CallNote::describe() const {
  std::string text = formatted("{}{}", is_only_recorded != 0 ? "`record` on " : "", name());
  if (is_barrier != 0) return text;
  constexpr const char* reductions[] = {"sum", "max", "min"};
  if (kind == CollectiveKind::all_reduce || kind == CollectiveKind::reduce_scatter)
    append_formatted(text, " ({})", reductions[reduction % std::size(reductions)]);
  if (kind == CollectiveKind::broadcast) append_formatted(text, " from rank {}", root);
  append_formatted(text, " of {} [{}]", name_of(static_cast<DType>(dtype)),
                   joined(std::span(shape, std::min<std::size_t>(axes, most_axes))));
  return text;
}

bool CallHistory::is_due(std::uint64_t signature) const {
  return !compared_.contains(folded_digest(last_ * 3, signature));
}

void CallHistory::add(std::uint64_t signature, bool was_compared) {
  constexpr std::size_t most_kept = 1 << 16;
  if (compared_.size() == most_kept) compared_.clear();
  if (was_compared) compared_.insert(folded_digest(last_ * 3, signature));
  last_ = signature;
  digest_ = folded_digest(digest_, signature);
}

}  // namespace giz::core
