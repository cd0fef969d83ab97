#include "core/src/ranks/audit.hpp"

#include "core/src/kernels/compile.hpp"
#include "core/src/memory/buffers.hpp"

namespace giz::core {
namespace {

using detail::Handles;
using CollectiveKind = plugin::Collective::Kind;

/// The words of a report. The largest digest and the largest complement fit each other only if all digests are equal.
enum ReportWord : std::uint8_t { digest_word, complement_word, fault_word, report_words };
/// Positions in `requirements`, counted from 1.
enum Finding : std::uint8_t { disagreement = 1, failed_kernel };

constexpr int teller_threads = 128;

Program teller_program() {
  Builder k("tell_ranks", teller_threads);
  const Memory report = k.output(DType::u64), status_words = k.input(DType::u32);
  const Value digest = k.scalar(DType::u64), is_known = k.scalar(DType::u64), end = k.scalar(DType::i32);
  const Memory found = k.shared(DType::u32, 1);
  k.when(k.thread() == 0, [&] { found.store(0, 0); });
  k.barrier();
  k.loop(k.thread() + 1, end, teller_threads,
         [&](const Value& at) { k.when(status_words.load(at) != 0, [&] { found.atomic_max(0, 1); }); });
  k.barrier();
  k.when(k.thread() == 0, [&] {
    report.store(int{digest_word}, digest);
    report.store(int{complement_word}, ~digest);
    report.store(int{fault_word}, is_known | cast(found.load(0), DType::u64));
  });
  return k.finish();
}

Program judge_program() {
  Builder k("judge_ranks", 1);
  const Memory status_word = k.output(DType::u32), report = k.input(DType::u64);
  const Value digest = k.scalar(DType::u64);
  k.when(report.load(int{fault_word}) != 0, [&] { status_word.store(0, int{failed_kernel}); });
  k.when((report.load(int{digest_word}) != digest) | (report.load(int{complement_word}) != ~digest),
         [&] { status_word.store(0, int{disagreement}); });
  return k.finish();
}

SharedKernel compiled(Device& device, std::string_view key, Program (*program)()) {
  auto make = [&] { return program(); };
  return compile(device, key, detail::Callback<Program()>::of(make), Counted::no);
}

}  // namespace

Audit::Audit(Device& device, plugin::Communicator& communicator, int ranks)
    : device_(device),
      communicator_(communicator),
      teller_(compiled(device, "giz.tell_ranks", teller_program)),
      judge_(compiled(device, "giz.judge_ranks", judge_program)),
      told_(make_buffer(device, report_words * size_of(DType::u64), Purpose::scratch)),
      heard_(make_buffer(device, told_.bytes(), Purpose::scratch)),
      digests_(static_cast<std::size_t>(ranks) + 1) {}

const std::shared_ptr<const Requirements>& Audit::requirements() {
  static const auto texts = std::make_shared<const Requirements>(
      Requirements{"the ranks have disagreed on a repeated call or a replay, so their collectives give nothing of use",
                   "a kernel has failed on a rank, and the result of a collective depends on it"});
  return texts;
}

plugin::Status Audit::queue(Turn& turn, std::span<const Call> calls, const Suspect* work,
                            std::span<const Access> accesses, const Suspect& verdict) {
  const plugin::Region told = Handles::place(told_).region, heard = Handles::place(heard_).region;
  turn.touch(Handles::block(told_), true);
  turn.touch(Handles::block(heard_), true);
  turn.early_start().interrupt();
  Faults::Doubt doubt = device_.faults.doubt_of(turn, work, accesses);

  const auto launch = [&](const SharedKernel& kernel, int threads, std::array<plugin::Region, 2> buffers,
                          std::span<std::uint64_t> scalars) {
    std::shared_ptr<Suspect> none;
    device_.launcher.launch(turn, {kernel.get(), 1, threads, buffers, scalars}, none, device_.thread_mode());
  };
  const auto compare = [&](CollectiveKind kind, int peer, std::uint64_t digest) {
    plugin::Collective swap = {.kind = kind,
                               .reduction = plugin::Collective::Reduction::max,
                               .dtype = DType::u64,
                               .peer = peer,
                               .communicator = &communicator_};
    const std::int64_t end = doubt.is_open ? doubt.words.bytes / Faults::word_bytes : 0;
    std::uint64_t scalars[] = {digest, doubt.has_fault ? 1U : 0U, static_cast<std::uint64_t>(end)};
    if (kind != CollectiveKind::receive) {
      launch(teller_, teller_threads, {told, doubt.words}, scalars);
      swap.from = told;
    }
    if (kind != CollectiveKind::send) swap.to = heard;
    const plugin::Collective* const data = calls.front().unqueued;
    const plugin::Status status = data != nullptr ? communicator_.run(*data, &swap) : communicator_.run(swap, nullptr);
    if (!status.ok() || kind == CollectiveKind::send) return status;
    launch(judge_, 1, {device_.faults.word_of(&verdict).region, heard}, std::span(scalars).first(1));
    doubt.is_open = true;  // What is sent on may depend on what has come.
    return status;
  };

  // The calls with everybody come last and together, since that report takes any rank's fault to all.
  bool has_everybody = false;
  for (const Call& call : calls) {
    const bool is_pair = is_pairwise(call.kind);
    std::uint64_t& digest = is_pair ? digests_[static_cast<std::size_t>(call.peer)] : digests_.back();
    digest = folded_digest(digest, call.signature);
    has_everybody |= !is_pair;
    if (!is_pair) continue;
    if (const plugin::Status status = compare(call.kind, call.peer, digest); !status.ok()) return status;
  }
  return has_everybody ? compare(CollectiveKind::all_reduce, 0, digests_.back()) : plugin::Status();
}

}  // namespace giz::core
