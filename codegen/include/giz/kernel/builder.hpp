// Building a kernel.
#pragma once

#include <giz/dim3.hpp>
#include <giz/kernel/async.hpp>
#include <giz/kernel/memory.hpp>
#include <giz/kernel/tile.hpp>
#include <giz/kernel/value.hpp>
#include <giz/target.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace giz {

namespace ir {
struct Module;
struct SourceLine;
}  // namespace ir

/// A verified kernel. Built without a Target it is for any device; built with one it may use that target's matrix units
/// and capabilities. Compiling it for a device that lacks them, or the threads or memory, throws `unavailable`.
class Program {
 public:
  Program() = default;
  // As given to the Builder.
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] int threads() const;
  /// Its operations as text, one to a line.
  [[nodiscard]] std::string listing() const;
  /// False for an empty handle.
  explicit operator bool() const { return module_ != nullptr; }

 private:
  friend detail::Access;
  std::shared_ptr<const ir::Module> module_;
};

/// The body of a branch or loop. It returns nothing: `return` only ends the lambda, and a Variable carries results out.
template <class F, class... Arguments>
concept KernelBody = std::is_void_v<std::invoke_result_t<F&, Arguments...>>;

/// Records one kernel. The author's C++, bodies included, runs once on the host: its own loops and branches unroll and
/// specialise, and `when` and `loop` run on the device. A wrong step throws a usage error with its file and line.
class Builder {
 public:
  /// `threads` is the size of a workgroup (thread block, threadgroup).
  Builder(std::string name, int threads, Location location = Location::current());
  /// The same, with that target's matrix units and capabilities.
  Builder(std::string name, int threads, const Target& target, Location location = Location::current());
  // The same for a workgroup of two or three dimensions, such as {16, 16}. A run takes their product as its `threads`.
  Builder(std::string name, Dim3 threads, Location location = Location::current());
  Builder(std::string name, Dim3 threads, const Target& target, Location location = Location::current());
  /// For a front end in another language: `locate` gives its present line, in place of every Location. The file's name
  /// must outlive the program and its kernels.
  Builder(std::string name, Dim3 threads, const Target& target, ir::SourceLine (*locate)());

  // Buffer parameters and scalar parameters, each in the order declared. Buffers may overlap. Declare one at a time:
  // C++ does not order the arguments of a call.
  Memory input(DType dtype, Location location = Location::current());
  /// An input, such as weights, that may be read before `await_grid`.
  Memory early_input(DType dtype, Location location = Location::current());
  /// May be read too.
  Memory output(DType dtype, Location location = Location::current());
  /// A number that is given at each run.
  Value scalar(DType dtype, Location location = Location::current());

  /// Workgroup memory (shared memory). Its contents start undefined.
  [[nodiscard]] Memory shared(DType dtype, std::int64_t count, Location location = Location::current());
  /// The same, spread over the banks.
  [[nodiscard]] Memory shared(DType dtype, std::int64_t count, Swizzle swizzle,
                              Location location = Location::current());

  // All i32: the thread in its workgroup, the workgroup, the number of workgroups, the thread in its subgroup (warp,
  // wave, SIMD-group), and the subgroup in its workgroup. These count through all dimensions, x fastest.
  [[nodiscard]] Value thread(Location location = Location::current());
  [[nodiscard]] Value block(Location location = Location::current());
  [[nodiscard]] Value blocks(Location location = Location::current());
  [[nodiscard]] Value lane(Location location = Location::current());
  [[nodiscard]] Value subgroup(Location location = Location::current());
  /// block * threads + thread. A run with more threads than the dtype counts is a usage error.
  [[nodiscard]] Value global_index(DType dtype = DType::i32, Location location = Location::current());
  // The same along axis 0, 1 or 2 (threadIdx, blockIdx and gridDim's x, y and z).
  [[nodiscard]] Value thread(int axis, Location location = Location::current());
  [[nodiscard]] Value block(int axis, Location location = Location::current());
  [[nodiscard]] Value blocks(int axis, Location location = Location::current());
  [[nodiscard]] Value global_index(int axis, DType dtype = DType::i32, Location location = Location::current());

  /// The same number in every thread. It must fit an integer dtype, and is rounded to a float.
  [[nodiscard]] Value constant(DType dtype, Scalar number, Location location = Location::current());
  /// A floating-point number starts an f32, and any other an i32. For another dtype pass a `constant`.
  [[nodiscard]] Variable variable(Operand initial);

  /// Runs `then()` in the threads where the condition holds, and `otherwise()` in the rest.
  template <KernelBody F>
  void when(Operand condition, F then) {  // NOLINT(performance-unnecessary-value-param): a body may be mutable.
    begin_branch(condition);
    then();
    if constexpr (std::is_empty_v<F>) refuse_bare_return();
    end_branch();
  }
  template <KernelBody F, KernelBody G>
  void when(Operand condition, F then, G otherwise) {
    begin_branch(condition);
    then();
    begin_otherwise();
    otherwise();
    end_branch();
  }
  /// Runs `body(i)` for i = begin, begin + step, ... while i < end. All three are read once, before the first pass.
  /// The step is positive, and with 32 or 64 bits i + step must fit.
  template <KernelBody<Value> F>
  void loop(Operand begin, Operand end, Operand step, F body) {
    body(begin_loop(begin, end, step));
    end_loop();
  }
  /// Runs `body()` for as long as `condition()` holds.
  template <class F, KernelBody G>
  void loop_while(F condition, G body, Location location = Location::current()) {
    begin_while(location);
    test_while(Operand(condition(), location));
    body();
    end_while();
  }

  // The steps of those, for a front end whose bodies are no functions.
  void begin_branch(const Operand& condition);
  void begin_otherwise();
  void end_branch();
  Value begin_loop(const Operand& begin, const Operand& end, const Operand& step);
  void end_loop();
  void begin_while(Location location = Location::current());
  void test_while(const Operand& condition);
  void end_while();

  // `break`, `continue` and a kernel's `return`, for the threads that reach them. A thread that has left misses the
  // barriers and the subgroup's and workgroup's operations that it would have met.
  void break_loop(Location location = Location::current());
  void continue_loop(Location location = Location::current());
  /// It comes after `await_grid`.
  void exit(Location location = Location::current());

  /// Waits for all threads of the workgroup, and orders their memory accesses (__syncthreads). All must reach it.
  void barrier(Location location = Location::current());
  /// Lets the kernel start early (programmatic dependent launch); from here on, all earlier work is done. It stands
  /// outside any branch or loop, before every access to a buffer but reads of early inputs.
  void await_grid(Location location = Location::current());
  /// Where the condition is false the kernel goes on, and a later sync or download throws a `fault` with the message.
  void require(Operand condition, const std::string& message);
  /// Each thread that reaches it prints one line, at a later sync or download. Each `{}` stands for one of the values,
  /// and `{{` and `}}` for a brace; no other character is special.
  void print(std::string_view text, List<Operand> values = {}, Location location = Location::current());
  /// Asks for few enough registers that this many workgroups fit one compute unit (SM), as launch bounds do.
  void set_resident_blocks(int count, Location location = Location::current());

  /// Zeros, in a multiple of the unit's shape. The unit is one of the Target's, or `portable_matrix_unit`.
  [[nodiscard]] Accumulator accumulator(const MatrixUnit& unit, int rows, int columns,
                                        Location location = Location::current());
  /// Waits for all but the newest `pending` multiplies. Until then their tiles must not change.
  void await_multiplies(int pending = 0, Location location = Location::current());
  /// Adds left x right to `sums`, by a `memory_unit` in a workgroup of one thread. Where `keep` is false the old sums
  /// are not read. A row of `right` has, for each column, a word with that column's next elements along K. Subnormals
  /// may count as zero. The sums stay in the unit throughout a loop that has no other use for either.
  void multiply_in_memory(const MatrixUnit& unit, const Tile& sums, const Tile& left, const Tile& right,
                          Operand keep = true, Location location = Location::current());

  /// Starts to copy 4, 8 or 16 aligned bytes from a buffer to workgroup memory, or zeros where `when` is false
  /// (cp.async).
  void copy_async(const Memory& shared, Operand to, const Memory& buffer, Operand from, int elements,
                  Operand when = true);
  /// Closes the thread's batch of copies.
  void commit_copies(Location location = Location::current());
  /// Waits for all but the thread's newest `pending` batches. Other threads need a barrier after it.
  void await_copies(int pending = 0, Location location = Location::current());
  /// Lets `tensor_store`, and units that read workgroup memory, see this thread's stores after the next barrier.
  void publish_shared(Location location = Location::current());

  /// `count` barriers, each of whose phases takes `arrivals`.
  [[nodiscard]] ArrivalBarriers arrival_barriers(int count, int arrivals, Location location = Location::current());
  /// A named barrier among each run of `threads` threads: whole subgroups, and the same number throughout a kernel.
  void barrier_among(int threads, Location location = Location::current());
  /// Gives each thread of these four subgroups `count` registers, so that one role of a warp-specialised
  /// kernel can take what another leaves (setmaxnreg).
  void set_registers(int count, Location location = Location::current());

  /// Sizes and strides are scalar parameters or numbers, outermost first and in elements. The last axis has stride 1,
  /// which is left out. The buffer's start and the strides are multiples of 16 bytes. A swizzled box is one row wide.
  [[nodiscard]] TiledView tiled_view(const Memory& buffer, List<Operand> sizes, List<Operand> strides, List<int> box,
                                     Swizzle swizzle = Swizzle::none, Location location = Location::current());
  /// Waits until all but the thread's newest `pending` tensor stores have read their workgroup memory.
  void await_tensor_stores(int pending = 0, Location location = Location::current());

  /// Runs each `size` consecutive workgroups together. A workgroup's rank is block() % size.
  void set_cluster(int size, Location location = Location::current());
  /// Waits for all threads of the cluster.
  void cluster_barrier(Location location = Location::current());

  /// Ends the kernel. The builder and its values cannot be used afterwards.
  [[nodiscard]] Program finish(Location location = Location::current());

 private:
  friend detail::Access;
  explicit Builder(std::shared_ptr<detail::Writer> writer) : writer_(std::move(writer)) {}

  void refuse_bare_return();

  std::shared_ptr<detail::Writer> writer_;
};

}  // namespace giz
