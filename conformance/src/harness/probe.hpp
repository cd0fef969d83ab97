// A kernel under test, built together with its arguments and compared with the interpreter.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

/// Its buffers lie between guard bytes and its results start as random bits, so a stray or missing store shows.
class Probe {
 public:
  /// Skips the case where the device has too few threads. `label` tells several probes of one case apart.
  Probe(Trial& trial, int threads, std::int64_t blocks, std::string_view label = {});

  [[nodiscard]] Builder& builder() { return builder_; }
  [[nodiscard]] std::int64_t all_threads() const { return threads_ * blocks_; }

  [[nodiscard]] Memory input(Data contents);
  [[nodiscard]] Memory output(std::string name, Data contents);
  /// An output of random bits.
  [[nodiscard]] Memory output(std::string name, DType dtype, std::int64_t count);
  [[nodiscard]] Value scalar(DType dtype, Scalar number);
  /// Each thread's equal share of `values`. A wrong result is shown with its operands.
  [[nodiscard]] Value operand(Data values);
  /// Stores one value or vector for each thread.
  void result(std::string name, const Value& value);

  /// Ends the kernel and runs it on the device, or skips the case if that lacks the dtype of a buffer.
  void run();
  /// After `run`: a result, or the contents of an output.
  [[nodiscard]] Data got(std::string_view name) const;
  /// Runs it on the device and on the interpreter, which must give the same bits, or floats within `leeway`.
  void check(const std::optional<Tolerance>& leeway = {});

 private:
  struct Argument {
    Data before, after = {};
  };
  /// A named range of one argument.
  struct Part {
    std::string name;
    std::size_t argument;
    std::int64_t first, count;
  };
  /// The output that holds all results of one dtype.
  struct Results {
    Memory memory;
    std::size_t argument;
  };

  [[nodiscard]] std::vector<Data> interpreted() const;
  [[nodiscard]] std::string operands_at(const Part& part, std::int64_t at) const;

  Trial& trial_;
  std::string key_;
  int threads_;
  std::int64_t blocks_;
  Builder builder_;
  Program program_;
  std::vector<Argument> arguments_;
  std::vector<Scalar> scalars_;
  std::vector<std::size_t> operands_;
  std::vector<Part> parts_;
  std::map<DType, Results> results_;
};

}  // namespace giz::conformance
