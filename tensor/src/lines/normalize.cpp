// Softmax and the norms. Each finds a line's centre, then the spread of the deviations from it, and scales those:
//
//             centre    deviation          spread                scale
//   softmax   max       exp(x - centre)    sum of deviations     1 / spread
//   layer     mean      x - centre         mean of the squares   1 / sqrt(spread + eps)
//   rms       none      x                  mean of the squares   1 / sqrt(spread + eps)
#include <boost/container/static_vector.hpp>

#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/lines/rescue.hpp"
#include "tensor/src/lines/run.hpp"

namespace giz::tensor {
namespace {

using Values = Team::Values;

std::string_view name_of(Norm norm) {
  return norm == Norm::softmax ? "softmax" : norm == Norm::layer ? "layer_norm" : "rms_norm";
}

Fold centre_fold(Norm norm) { return norm == Norm::softmax ? Fold::max : Fold::sum; }

struct NormalizeKernel {
  Norm norm;
  DType dtype;
  bool has_weight, has_bias, fast_exp;
  /// Lines are cut into parts, so reductions have found their centres and spreads.
  bool in_parts;
  /// It follows a kernel `in_parts`, and does again each line that needs a rescue, with one team.
  bool only_rescues;
  /// The weight and the bias are read first, and held. Where rows are few, latency is all that counts.
  bool holds_weights;
  LineSchedule schedule;

  auto operator<=>(const NormalizeKernel&) const = default;
  [[nodiscard]] DType working() const { return working_dtype(dtype); }
  /// The squares of f16s always fit an f32.
  [[nodiscard]] bool may_need_rescue() const {
    return norm == Norm::layer || (norm == Norm::rms && dtype != DType::f16);
  }

  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.{}{}{}{}{}{}.{}", name_of(norm), giz::name_of(dtype), has_weight ? ".weight" : "",
                     has_bias ? ".bias" : "", holds_weights ? ".held" : "", fast_exp ? ".fast" : "",
                     only_rescues ? ".rescue"
                     : in_parts   ? ".parts"
                                  : "",
                     schedule.key());
  }
  [[nodiscard]] Program build(const Target& target) const;
};

Memory common_row(Builder& k, const NormalizeKernel& spec) {
  return spec.holds_weights ? k.early_input(spec.dtype) : k.input(spec.dtype);
}

/// A NormalizeKernel's parameters, in order.
struct Parameters {
  Parameters(Builder& k, const NormalizeKernel& spec)
      : result(k.output(spec.dtype)),
        lines(k.input(spec.dtype)),
        weight(spec.has_weight ? common_row(k, spec) : Memory()),
        bias(spec.has_bias ? common_row(k, spec) : Memory()),
        centres(spec.in_parts && spec.norm != Norm::rms ? k.input(spec.working()) : Memory()),
        spreads(spec.in_parts ? k.input(spec.working()) : Memory()),
        length(k.scalar(spec.working())),
        eps(k.scalar(spec.working())),
        weight_offset(k.scalar(spec.schedule.index)),
        bias_offset(k.scalar(spec.schedule.index)) {}

  Memory result, lines, weight, bias, centres, spreads;
  Value length, eps, weight_offset, bias_offset;
  /// With `holds_weights`, a vector for each slot.
  Values held_weight, held_bias;
};

/// The three passes over one part. With a single step they share one read, and the deviations are worked out once.
class Passes {
 public:
  Passes(const NormalizeKernel& spec, const Parameters& parameters, const Part& part)
      : spec_(spec), parameters_(parameters), part_(part) {}

  void run(Builder& k, Team& team) {
    if (spec_.norm != Norm::rms) centre_ = centre();
    const Value spread_of_line = spread();
    if (!spec_.only_rescues) {
      const Value scale = 1 / (is_softmax() ? spread_of_line : sqrt(spread_of_line + parameters_.eps));
      part_.for_each_step([&](const Step& step) {
        const Values values = parks() ? parked(step) : deviations(step);
        for (std::size_t i = 0; i < step.size(); ++i) store(values[i] * scale, step, i, true);
      });
    }
    if (!spec_.may_need_rescue() || spec_.in_parts != spec_.only_rescues) return;
    const PlainStatistics plain = {spec_.norm == Norm::layer ? std::optional(centre_) : std::nullopt, spread_of_line,
                                   parameters_.length, parameters_.eps};
    const Value is_needed = needs_rescue(plain);
    k.when(team.any_of_neighbours(is_needed), [&] {
      rescue_line(part_, parameters_.lines, plain, [&](const Step& step, const Values& values) {
        k.when(is_needed, [&] {
          for (std::size_t i = 0; i < step.size(); ++i) store(values[i], step, i, false);
        });
      });
    });
  }

 private:
  [[nodiscard]] bool is_softmax() const { return spec_.norm == Norm::softmax; }
  /// On a processor an exponential costs more than a trip to the cache, so they wait in the result.
  [[nodiscard]] bool parks() const {
    return is_softmax() && spec_.dtype == spec_.working() && spec_.schedule.threads == 1 && !spec_.in_parts;
  }

  [[nodiscard]] Values elements(const Step& step) {
    if (!elements_.empty()) return elements_;
    Values values = part_.load(parameters_.lines, step, neutral_of(centre_fold(spec_.norm), spec_.dtype));
    if (spec_.schedule.single_step) elements_ = values;
    return values;
  }

  /// Elements that do not exist give 0.
  [[nodiscard]] Values deviations(const Step& step) {
    if (!deviations_.empty()) return deviations_;
    Values values = elements(step);
    for (std::size_t i = 0; i < step.size() && spec_.norm != Norm::rms; ++i) {
      const Value difference = values[i] - centre_;
      if (is_softmax())
        values[i] = spec_.fast_exp ? fast_exp(difference) : exp(difference);
      else
        values[i] = step[i].inside ? select(*step[i].inside, difference, 0) : difference;
    }
    if (spec_.schedule.single_step) deviations_ = values;
    return values;
  }

  [[nodiscard]] Values parked(const Step& step) const {
    Values values;
    for (const Slot& slot : step) values.push_back(part_.load_dense(parameters_.result, slot, 0));
    return values;
  }

  [[nodiscard]] Value centre() {
    if (spec_.in_parts) return part_.load_number(parameters_.centres, Per::line, 0);
    const Value total =
        part_.fold(centre_fold(spec_.norm), spec_.working(), [&](const Step& step) { return elements(step); });
    return is_softmax() ? total : total / parameters_.length;
  }

  [[nodiscard]] Value spread() {
    if (spec_.in_parts) return part_.load_number(parameters_.spreads, Per::line, 1);
    const Value total = part_.fold(Fold::sum, spec_.working(), [&](const Step& step) {
      Values terms = deviations(step);
      for (std::size_t i = 0; i < step.size(); ++i) {
        if (parks()) part_.store_dense(parameters_.result, step[i], terms[i]);
        if (!is_softmax()) terms[i] = terms[i] * terms[i];
      }
      return terms;
    });
    return is_softmax() ? total : total / parameters_.length;
  }

  /// A rescue reads the weight and the bias again, so that it keeps no register from the usual path.
  void store(Value value, const Step& step, std::size_t slot, bool takes_held) const {
    const auto common = [&](const Memory& row, const Value& offset, const Values& held) {
      return takes_held && !held.empty() ? cast(held[slot], spec_.working())
                                         : part_.load_common(row, offset, step[slot]);
    };
    const auto weight = [&] { return common(parameters_.weight, parameters_.weight_offset, parameters_.held_weight); };
    if (spec_.has_bias) {
      const Value bias = common(parameters_.bias, parameters_.bias_offset, parameters_.held_bias);
      value = spec_.has_weight ? fma(value, weight(), bias) : value + bias;
    } else if (spec_.has_weight) {
      value = value * weight();
    }
    part_.store_dense(parameters_.result, step[slot], value);
  }

  const NormalizeKernel& spec_;
  const Parameters& parameters_;
  const Part& part_;
  Value centre_;
  Values elements_, deviations_;
};

Program NormalizeKernel::build(const Target& target) const {
  Builder k(std::string(name_of(norm)), schedule.threads, target);
  // A mask for each element takes registers, and left to itself an assembler may spill a few to fit more threads.
  if (schedule.single_step && !schedule.whole_vectors) k.set_resident_blocks(512 / schedule.threads);
  Parameters parameters(k, *this);
  LineFrame frame(k, schedule, target);
  if (holds_weights && has_weight)
    parameters.held_weight = frame.load_common(parameters.weight, parameters.weight_offset);
  if (holds_weights && has_bias) parameters.held_bias = frame.load_common(parameters.bias, parameters.bias_offset);
  frame.for_each_part([&](const Part& part) { Passes(*this, parameters, part).run(k, frame.team()); });
  return k.finish();
}

using Buffers = boost::container::static_vector<Buffer, 6>;

/// Finds the centres and the spreads by reductions, and appends their buffers.
void append_statistics(Buffers& buffers, std::string_view operation, Norm norm, const ArrayData& lines) {
  const double divisor = norm == Norm::softmax ? 1 : static_cast<double>(lines.size(1));
  const auto append = [&](const Reduction& reduction) {
    Array numbers = new_array(operation, lines.gpu, working_dtype(lines.dtype), {lines.size(0), lines.size(2)});
    reduce_lines(operation, reduction, lines, data_of(numbers));
    buffers.push_back(data_of(numbers).buffer);
    return numbers;
  };
  if (norm == Norm::rms) {
    append({.summand = Summand::square, .divisor = divisor});
    return;
  }
  const Array centres = append({.fold = centre_fold(norm), .divisor = divisor});
  append({Fold::sum, norm == Norm::softmax ? Summand::exponential : Summand::squared_deviation, &data_of(centres),
          divisor});
}

}  // namespace

void normalize_lines(std::string_view operation, const Normalization& normalization, const ArrayData& lines,
                     const ArrayData& result) {
  const auto& [norm, weight, bias, eps] = normalization;
  LinePlan plan(lines, LineWork::normalize);
  Buffers buffers = {result.buffer, lines.buffer};
  for (const std::optional<ArrayData>* row : {&weight, &bias}) {
    if (!*row) continue;
    buffers.push_back((*row)->buffer);
    if ((*row)->alignment() < widest_access) plan.schedule.whole_vectors = false;
    if (index_dtype((*row)->offset + (*row)->span()) == DType::i64) plan.schedule.index = DType::i64;
  }
  if (plan.parts > 1) append_statistics(buffers, operation, norm, lines);

  const LineSchedule& schedule = plan.schedule;
  const bool has_few_rows = plan.teams(lines) * schedule.team <= lines.gpu.target().compute_units * schedule.threads;
  NormalizeKernel spec = {
      .norm = norm,
      .dtype = lines.dtype,
      .has_weight = weight.has_value(),
      .has_bias = bias.has_value(),
      .fast_exp = norm == Norm::softmax && size_of(lines.dtype) == 2 && !lines.gpu.exact(),
      .in_parts = plan.parts > 1,
      .only_rescues = false,
      .holds_weights = (weight || bias) && schedule.single_step && schedule.whole_vectors && has_few_rows,
      .schedule = schedule};
  const Scalar scalars[] = {lines.size(1), eps, weight ? weight->offset : 0, bias ? bias->offset : 0};
  const auto launch = [&] {
    LineFrame::launch(find_kernel(lines.gpu, spec), plan, lines, std::span(buffers.data(), buffers.size()), scalars);
  };
  launch();
  if (!spec.in_parts || !spec.may_need_rescue()) return;
  spec.only_rescues = true;
  plan.part_length *= std::exchange(plan.parts, 1);
  launch();
}

}  // namespace giz::tensor
