// One of ONNX's operator cases, as to_npy.py wrote it.
#pragma once

#include <gtest/gtest.h>
#include <giz/array.hpp>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "conformance/src/harness/compare.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {

using Ints = std::vector<std::int64_t>;

class OnnxCase {
 public:
  /// Ends a case that uses something that the library does not have.
  struct Beyond {
    std::string_view feature;
  };

  OnnxCase(Gpu gpu, std::filesystem::path folder) : gpu_(std::move(gpu)), folder_(std::move(folder)) {}

  static void lacks(bool is_used, std::string_view feature) {
    if (is_used) throw Beyond{feature};
  }

  // `name` is an attribute's, or such as "input_1".
  [[nodiscard]] bool has(const std::string& name) const { return exists(file(name)); }
  [[nodiscard]] Tensor tensor(const std::string& name) const { return load_npy(file(name)); }
  [[nodiscard]] Ints ints(const std::string& name, const Ints& otherwise = {}) const {
    return has(name) ? tensor(name).ints() : otherwise;
  }
  [[nodiscard]] int integer(const std::string& name, int otherwise = 0) const {
    return static_cast<int>(ints(name, {otherwise}).at(0));
  }
  [[nodiscard]] float real(const std::string& name, float otherwise) const {
    return has(name) ? tensor(name).floats().at(0) : otherwise;
  }

  [[nodiscard]] std::string text(const std::string& name, const std::string& otherwise = "") const {
    const Ints bytes = ints(name);
    return has(name) ? std::string(bytes.begin(), bytes.end()) : otherwise;
  }

  [[nodiscard]] bool has_input(int number) const { return has("input_" + std::to_string(number)); }
  [[nodiscard]] Array input(int number = 0) const {
    const Tensor given = tensor("input_" + std::to_string(number));
    return given.on(gpu_);
  }
  [[nodiscard]] std::vector<Array> inputs() const {
    std::vector<Array> all;
    for (int number = 0; has_input(number); ++number) all.push_back(input(number));
    return all;
  }
  [[nodiscard]] Tensor output(int number = 0) const { return tensor("output_" + std::to_string(number)); }

  /// Holds a result of the library to an output.
  void expect(const Tensor& got, int number = 0) const {
    EXPECT_EQ(got.shape(), output(number).shape());
    EXPECT_EQ(name_of(got.dtype()), name_of(output(number).dtype()));
    compare("the library", numbers(got), number);
  }
  void expect(const Array& got, int number = 0) const { expect(got.to_tensor(), number); }
  void expect_reference(const std::vector<double>& got, int number = 0) const { compare("the reference", got, number); }

  [[nodiscard]] static std::vector<double> numbers(const Tensor& tensor) {
    return conformance::Data(tensor.cast(DType::f64)).numbers();
  }

 private:
  [[nodiscard]] std::filesystem::path file(const std::string& name) const { return folder_ / (name + ".npy"); }

  void compare(std::string_view who, const std::vector<double>& got, int number) const {
    // The outputs were themselves computed in f32.
    const Tensor want = output(number);
    const auto tolerance = is_float(want.dtype()) ? conformance::Tolerance{1e-6, 1e-5} : conformance::Tolerance{};
    if (const auto wrong = compare_close(conformance::Data::of(DType::f64, got), numbers(want), tolerance))
      ADD_FAILURE() << who << ", output " << number << ": " << wrong->text;
  }

  Gpu gpu_;
  std::filesystem::path folder_;
};

/// Calls `check` with each case of the ONNX operator, on cpu. At least one must run to its end.
template <class F>
void for_each_case(const std::string& name, F check) {
  const char* const root = std::getenv("GIZGPU_ONNX_CASES");
  ASSERT_NE(root, nullptr) << "run this through onnx_data.py, which converts the data";
  static const Gpu gpu = open_device("cpu");
  int checked = 0;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(root) / name)) {
    SCOPED_TRACE(entry.path().filename().string());
    try {
      check(OnnxCase(gpu, entry.path()));
      ++checked;
    } catch (const OnnxCase::Beyond& beyond) {
      std::cout << "skipped " << entry.path().filename().string() << ": the library has no " << beyond.feature << '\n';
    }
  }
  std::cout << name << ": " << checked << " cases\n";
  EXPECT_GT(checked, 0) << name;
}

}  // namespace giz::test
