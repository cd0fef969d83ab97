// A kernel under test, built together with its arguments and compared with the interpreter.
#include "conformance/src/harness/probe.hpp"

#include <algorithm>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/module.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "conformance/src/harness/needs.hpp"

namespace giz::conformance {
namespace {

constexpr std::int64_t guard_bytes = 256;
constexpr std::byte guard_value{0xA5};

int checked_threads(const Trial& trial, int threads) {
  trial.need(threads <= trial.target().max_threads, formatted("{} threads (Target::max_threads)", threads));
  return threads;
}

Alignment best_alignment(int elements) { return is_power_of_two(elements) ? Alignment::vector : Alignment::element; }

void extend(Data& data, const Data& more) {
  data.bytes().insert(data.bytes().end(), more.bytes().begin(), more.bytes().end());
}

std::vector<std::byte> between_guards(const Data& data) {
  std::vector<std::byte> bytes(data.bytes().size() + 2 * guard_bytes, guard_value);
  std::ranges::copy(data.bytes(), bytes.begin() + guard_bytes);
  return bytes;
}

}  // namespace

Probe::Probe(Trial& trial, int threads, std::int64_t blocks, std::string_view label)
    : trial_(trial),
      key_(label.empty() ? trial.name() : formatted("{}/{}", trial.name(), label)),
      threads_(checked_threads(trial, threads)),
      blocks_(blocks),
      builder_(key_, threads, trial.target()) {}

Memory Probe::input(Data contents) {
  arguments_.push_back({std::move(contents)});
  return builder_.input(arguments_.back().before.dtype());
}

Memory Probe::output(std::string name, Data contents) {
  parts_.push_back({std::move(name), arguments_.size(), 0, contents.size()});
  arguments_.push_back({std::move(contents)});
  return builder_.output(arguments_.back().before.dtype());
}

Memory Probe::output(std::string name, DType dtype, std::int64_t count) {
  return output(std::move(name), trial_.random().bits(dtype, count));
}

Value Probe::scalar(DType dtype, Scalar number) {
  scalars_.push_back(number);
  return builder_.scalar(dtype);
}

Value Probe::operand(Data values) {
  const auto elements = static_cast<int>(values.size() / all_threads());
  operands_.push_back(arguments_.size());
  return input(std::move(values)).load_vector(builder_.global_index() * elements, elements, best_alignment(elements));
}

void Probe::result(std::string name, const Value& value) {
  const DType dtype = value.dtype();
  if (!results_.contains(dtype)) {
    results_.emplace(dtype, Results{builder_.output(dtype), arguments_.size()});
    arguments_.push_back({Data(dtype, 0)});
  }
  const auto& [memory, argument] = results_.at(dtype);
  Data& contents = arguments_[argument].before;
  const std::int64_t first = contents.size(), count = all_threads() * value.elements();
  extend(contents, trial_.random().bits(dtype, round_up(count, 16)));
  parts_.push_back({std::move(name), argument, first, count});
  memory.store_vector(builder_.global_index() * value.elements() + first, value, best_alignment(value.elements()));
}

void Probe::run() {
  const Gpu& gpu = trial_.gpu();
  trial_.need(std::ssize(arguments_) <= gpu.target().max_buffers,
              formatted("{} buffers in a run (Target::max_buffers)", arguments_.size()));
  for (const Argument& argument : arguments_) need_dtype(trial_, argument.before.dtype());
  program_ = builder_.finish();
  // A case's probes may share both a key and an address. A closure that holds the program is called each time.
  const auto make = [program = program_] { return program; };
  // The level sets the amount of data, and so the offsets in the kernel.
  const Kernel kernel = gpu.compile(trial_.thorough() ? key_ : key_ + "/quick", make);

  std::vector<Buffer> wholes, views;
  for (const Argument& argument : arguments_) {
    wholes.push_back(gpu.upload_bytes(between_guards(argument.before)));
    views.push_back(wholes.back().view(guard_bytes, std::ssize(argument.before.bytes())));
  }
  gpu.run(kernel, blocks_, threads_, views, scalars_);

  for (std::size_t at = 0; at < arguments_.size(); ++at) {
    const std::vector<std::byte> whole = gpu.download_bytes(wholes[at]);
    Argument& argument = arguments_[at];
    argument.after = {argument.before.dtype(), std::vector(whole.begin() + guard_bytes, whole.end() - guard_bytes)};
    trial_.expect(whole == between_guards(argument.after), formatted("{} to stay inside its buffer {}", key_, at));
  }
}

Data Probe::got(std::string_view name) const {
  const auto part = std::ranges::find(parts_, name, &Part::name);
  if (part == parts_.end()) throw_usage("Probe::got: {} has no result named {}", key_, name);
  return arguments_[part->argument].after.slice(part->first, part->count);
}

std::vector<Data> Probe::interpreted() const {
  const ir::Program program = ir::module_of(program_).view();
  std::vector<Data> contents;
  std::vector<std::span<std::byte>> buffers;
  contents.reserve(arguments_.size());
  buffers.reserve(arguments_.size());
  for (const Argument& argument : arguments_) buffers.emplace_back(contents.emplace_back(argument.before).bytes());
  std::vector<std::uint64_t> slots(scalars_.size());
  for (std::size_t at = 0; at < slots.size(); ++at) slots[at] = ir::encode_scalar(program.scalars[at], scalars_[at]);
  ir::interpret(program, {trial_.target().subgroup_size, blocks_, buffers, slots});
  return contents;
}

std::string Probe::operands_at(const Part& part, std::int64_t at) const {
  std::vector<std::string> operands;
  for (const std::size_t operand : operands_) {
    const Data& values = arguments_[operand].before;
    if (values.size() == part.count) operands.push_back(values.describe(at));
  }
  return operands.empty() ? "" : formatted(". The operands there: {}", joined(operands));
}

void Probe::check(const std::optional<Tolerance>& leeway) {
  run();
  if (trial_.dry()) return;
  std::vector<Data> want = interpreted();
  // One wrong operation should not hide the next, so all the wrong results are named.
  std::string first_wrong;
  std::vector<std::string_view> also_wrong;
  for (const Part& part : parts_) {
    const Data got = arguments_[part.argument].after.slice(part.first, part.count);
    const Data wanted = want[part.argument].slice(part.first, part.count);
    const auto mismatch =
        leeway && is_float(got.dtype()) ? compare_close(got, wanted.numbers(), *leeway) : compare_bits(got, wanted);
    if (!mismatch) {  // The rest of its buffer is held to its bits below.
      std::ranges::copy(got.bytes(), want[part.argument].bytes().begin() + part.first * size_of(got.dtype()));
      continue;
    }
    if (first_wrong.empty()) {
      first_wrong = formatted("{} of {}: {}{}", part.name, key_, mismatch->text, operands_at(part, mismatch->at));
    } else {
      also_wrong.push_back(part.name);
    }
  }
  if (!also_wrong.empty()) trial_.fail(formatted("{}. Also wrong: {}", first_wrong, joined(also_wrong)));
  if (!first_wrong.empty()) trial_.fail(first_wrong);
  for (std::size_t at = 0; at < want.size(); ++at)
    trial_.expect_bits(formatted("buffer {} of {}", at, key_), arguments_[at].after, want[at]);
}

}  // namespace giz::conformance
