// Tensors as text.
#include <algorithm>
#include <ostream>

#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/host/elements.hpp"

namespace giz {
namespace {

/// With enough digits to tell it from every other value of its dtype.
std::string element_text(std::uint64_t bits, DType dtype) {
  switch (dtype) {
    case DType::boolean: return bits != 0 ? "true" : "false";
    case DType::f8_e4m3:
    case DType::f8_e5m2: return element_text(convert_float(bits, dtype, DType::f32), DType::f32);
    case DType::f16: return formatted("{:.5g}", f16_to_float(static_cast<std::uint16_t>(bits)));
    case DType::bf16: return formatted("{:.4g}", bf16_to_float(static_cast<std::uint16_t>(bits)));
    case DType::f32: return formatted("{}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    case DType::f64: return formatted("{}", std::bit_cast<double>(bits));
    default:
      return is_signed_integer(dtype) ? formatted("{}", tensor::sign_extended(bits, dtype)) : formatted("{}", bits);
  }
}

class TensorPrinter {
 public:
  explicit TensorPrinter(const Tensor& tensor)
      : bytes_(tensor.bytes()),
        dtype_(tensor.dtype()),
        shape_(tensor.shape()),
        strides_(tensor::dense_strides(shape_)) {
    // Many axes that are each short still make a long text, so fewer items are kept until it is short enough.
    if (shape_.elements() <= most_elements) return;
    for (edge_ = 3; edge_ > 1 && shown() > most_elements;) --edge_;
  }

  std::string text() {
    const std::string heading =
        formatted("{} {}{}", name_of(dtype_), shape_.to_string(), shape_.size() > 1 ? "\n" : " ");
    if (bytes_.empty()) return heading + "[]";
    append(0, 0);
    // Rows line up if they are written again, now that the widest element is known.
    if (shape_.size() > 1) {
      width_ = widest_;
      out_.clear();
      append(0, 0);
    }
    return heading + out_;
  }

 private:
  static constexpr std::int64_t most_elements = 256;

  [[nodiscard]] std::int64_t shown() const {
    std::int64_t count = 1;
    for (const std::int64_t size : shape_) count *= std::min(size, 2 * edge_);
    return count;
  }

  void append(std::size_t axis, std::int64_t first) {
    if (axis == shape_.size()) {
      const std::string element =
          element_text(tensor::load_bits(bytes_.data() + first * size_of(dtype_), dtype_), dtype_);
      widest_ = std::max(widest_, element.size());
      append_formatted(out_, "{:>{}}", element, width_);
      return;
    }
    const std::size_t inner_axes = shape_.size() - 1 - axis;
    const std::string separator =
        inner_axes == 0 ? ", " : formatted(",{}{:{}}", inner_axes > 1 ? "\n\n" : "\n", "", axis + 1);
    out_ += '[';
    for (std::int64_t i = 0; i < shape_[axis]; ++i) {
      if (i > 0) out_ += separator;
      if (i == edge_ && shape_[axis] > 2 * edge_) {
        out_ += "..." + separator;
        i = shape_[axis] - edge_;
      }
      append(axis + 1, first + i * strides_[axis]);
    }
    out_ += ']';
  }

  std::span<const std::byte> bytes_;
  DType dtype_;
  Shape shape_;
  tensor::Strides strides_;
  std::int64_t edge_ = most_elements;  // The items kept at each end of an axis.
  std::size_t width_ = 0, widest_ = 0;
  std::string out_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << TensorPrinter(tensor).text(); }

}  // namespace giz
