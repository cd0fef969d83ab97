// einsum: each axis gets a letter, and pairs of operands become batched matrix products until one is left.
#include <giz/array/contraction.hpp>

#include <algorithm>
#include <map>

#include "tensor/src/array/argument.hpp"

namespace giz {
namespace tensor {
namespace {

/// An array with a different label for each axis.
struct Labelled {
  Array array;
  std::string labels;
};

bool has_label(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

/// Those of `labels` that are among `others`, or that are not.
std::string labels_among(std::string labels, std::string_view others, bool among = true) {
  std::erase_if(labels, [&](char label) { return has_label(others, label) != among; });
  return labels;
}

Array in_order(const Labelled& x, std::string_view labels) {
  std::vector<int> order;
  for (const char label : labels) order.push_back(static_cast<int>(x.labels.find(label)));
  return x.array.transpose(order);
}

Labelled summed_down_to(const Labelled& x, std::string_view needed) {
  std::vector<std::size_t> axes;
  for (const char label : labels_among(x.labels, needed, false)) axes.push_back(x.labels.find(label));
  return {axes.empty() ? x.array : x.array.sum(axes).cast(x.array.dtype()), labels_among(x.labels, needed)};
}

class Einsum {
 public:
  Einsum(std::string_view equation, List<Array> operands) : equation_(equation) {
    std::string text(equation);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::string inputs = text.substr(0, arrow), named;
    if (const auto terms = static_cast<std::size_t>(std::ranges::count(inputs, ',')) + 1; terms != operands.size())
      refuse(formatted("it is for {} operands, but there are {}", terms, operands.size()));
    const Argument first("einsum", "operands", operands[0], 0);
    first.expect_number();
    std::vector<std::string> labels;
    for (const Array& array : operands) {
      const Argument operand("einsum", "operands", array, static_cast<int>(labels.size()));
      operand.expect_like(first);
      const std::string term = inputs.substr(0, inputs.find(','));
      inputs.erase(0, term.size() + 1);
      named += labels.emplace_back(
          labels_of(term, operand->shape.size() - std::min(operand->shape.size(), letters_in(term))));
      if (labels.back().size() != operand->shape.size())
        refuse(formatted("\"{}\" does not name the axes of {}, whose shape is {}", term, operand.label(),
                         operand->shape.to_string()));
      note_sizes(labels.back(), operand->shape);
    }
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands_.push_back(distinct_axes(data_of(operands[i]), labels[i]));
    choose_output(arrow == text.npos ? std::nullopt : std::optional(text.substr(arrow + 2)), named);
  }

  [[nodiscard]] Array run() {
    while (operands_.size() > 1) {
      const auto [first, second] = smallest_pair();
      operands_[first] = product(operands_[first], operands_[second], needed_beyond(first, second));
      operands_.erase(operands_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    return in_order(summed_down_to(operands_[0], output_), output_);
  }

 private:
  /// An ellipsis takes its labels from the end of these, so that its axes line up as they broadcast.
  static constexpr std::string_view of_ellipsis = "01234567";

  [[noreturn]] void refuse(const std::string& reason) const {
    throw_usage("einsum: `equation` is \"{}\", but {}.", equation_, reason);
  }

  static bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }
  static std::size_t letters_in(std::string_view term) {
    return static_cast<std::size_t>(std::ranges::count_if(term, is_letter));
  }

  [[nodiscard]] std::string labels_of(std::string term, std::size_t ellipsis_axes) const {
    const std::size_t dots = term.find("...");
    if (letters_in(term) + (dots == term.npos ? 0 : 3) != term.size())
      refuse(formatted("\"{}\" may hold only letters, and one \"...\"", term));
    if (dots != term.npos) term.replace(dots, 3, of_ellipsis.substr(of_ellipsis.size() - ellipsis_axes));
    return term;
  }

  void note_sizes(std::string_view labels, const Shape& shape) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const char label = labels[axis];
      std::int64_t& size = sizes_.try_emplace(label, 1).first->second;
      if (shape[axis] != shape[labels.find(label)] || (size != 1 && shape[axis] != 1 && size != shape[axis]))
        refuse(formatted("{} has the sizes {} and {}", is_letter(label) ? std::string(1, label) : "an axis of \"...\"",
                         size != shape[axis] ? size : shape[labels.find(label)], shape[axis]));
      if (size == 1) size = shape[axis];
    }
  }

  /// A label that comes twice is a diagonal, and an axis that is broadcast is dropped.
  [[nodiscard]] Labelled distinct_axes(const ArrayData& array, std::string_view labels) const {
    ArrayData view = array;
    view.shape = {};
    view.strides = {};
    std::string kept;
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      if (array.shape[axis] != sizes_.at(labels[axis])) continue;
      if (!has_label(kept, labels[axis])) {
        kept += labels[axis];
        view.shape.push_back(array.shape[axis]);
      }
      view.strides[kept.find(labels[axis])] += array.strides[axis];
    }
    return {make_array(view), kept};
  }

  void choose_output(const std::optional<std::string>& given, std::string_view named) {
    if (!given) {
      for (const auto& [label, size] : sizes_)
        if (!is_letter(label) || std::ranges::count(named, label) == 1) output_ += label;
      return;
    }
    output_ = labels_of(*given, labels_among(std::string(of_ellipsis), named).size());
    for (const char label : output_)
      if (!has_label(named, label) || std::ranges::count(output_, label) > 1)
        refuse(formatted("the result's {} must come once there, and in some operand", label));
  }

  [[nodiscard]] std::string needed_beyond(std::size_t first, std::size_t second) const {
    std::string needed = output_;
    for (std::size_t other = 0; other < operands_.size(); ++other)
      if (other != first && other != second) needed += labels_among(operands_[other].labels, needed, false);
    return needed;
  }

  /// Among the first few, so that the choice stays cheap however many there are.
  [[nodiscard]] std::pair<std::size_t, std::size_t> smallest_pair() const {
    constexpr std::size_t most_candidates = 16;
    std::pair<std::size_t, std::size_t> best = {0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t second = 1; second < std::min(operands_.size(), most_candidates); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        double elements = 1;
        for (const char label :
             labels_among(needed_beyond(first, second), operands_[first].labels + operands_[second].labels))
          elements *= static_cast<double>(sizes_.at(label));
        if (elements < least) best = {first, second};
        least = std::min(least, elements);
      }
    }
    return best;
  }

  [[nodiscard]] Shape shape_of(std::string_view labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  [[nodiscard]] Labelled product(const Labelled& first, const Labelled& second, const std::string& needed) const {
    const DType dtype = first.array.dtype();
    const auto sums_alone = [&](const Labelled& x, const Labelled& other) {
      return !labels_among(x.labels, needed + other.labels, false).empty();
    };
    // A sum over one operand could overflow where the result does not.
    if (dtype == DType::f16 && (sums_alone(first, second) || sums_alone(second, first))) {
      const Labelled wide =
          product({first.array.cast(DType::f32), first.labels}, {second.array.cast(DType::f32), second.labels}, needed);
      return {wide.array.cast(dtype), wide.labels};
    }
    const Labelled a = summed_down_to(first, needed + second.labels), b = summed_down_to(second, needed + first.labels);
    const std::string shared = labels_among(a.labels, b.labels);
    const std::string batch = labels_among(shared, needed), summed = labels_among(shared, needed, false);
    const std::string rows = labels_among(a.labels, shared, false), columns = labels_among(b.labels, shared, false);
    const auto as_matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
      return in_order(x, batch + down + across)
          .reshape({shape_of(batch).elements(), shape_of(down).elements(), shape_of(across).elements()});
    };
    const std::string labels = batch + rows + columns;
    const Shape shape = shape_of(labels);
    const Array left = as_matrices(a, rows, summed), right = as_matrices(b, summed, columns);
    return {(summed.empty() ? left * right : left.matmul(right)).reshape(shape), labels};
  }

  std::string_view equation_;
  std::map<char, std::int64_t> sizes_;
  std::vector<Labelled> operands_;
  std::string output_;
};

}  // namespace
}  // namespace tensor

Array einsum(std::string_view equation, List<Array> operands) { return tensor::Einsum(equation, operands).run(); }

}  // namespace giz
