// The table of operations. It drives the verifier, the rewriting passes, the interpreter, the printers' coverage and
// the conformance cases. A row's position is its number, so new rows go at the end. They are optional or async, and
// a row never gains a dtype that plugins could list before.
#pragma once

#include <giz/dtype.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace giz::ir {

/// Who has to implement an operation.
enum class Tier : std::uint8_t {
  plain,     ///< Every plugin.
  subgroup,  ///< Plugins whose subgroups have more than one thread.
  optional,  ///< The core rewrites it in the plain tier, or drops it, for a plugin that does not list it.
  matrix,    ///< Plugins that list a matrix unit.
  async,     ///< A capability: a program that needs it is refused where it is missing.
};

/// What an operation does besides giving its result, and so whether it may be moved or dropped.
enum class Effect : std::uint8_t {
  none,     ///< The result depends on the operands and the thread alone.
  reads,    ///< It reads state, and changes none.
  writes,   ///< It changes state, or meets other threads.
  control,  ///< It opens, divides, closes or leaves a block.
};

/// A set of dtypes, with room for those of later versions.
struct DTypes {
  static constexpr unsigned capacity = 64;
  std::uint64_t bits = 0;

  constexpr DTypes(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits |= bit(dtype);
  }
  [[nodiscard]] constexpr bool has(DType dtype) const { return (bits & bit(dtype)) != 0; }
  // This set and those, and this set but for those.
  [[nodiscard]] constexpr DTypes with(DTypes others) const {
    others.bits |= bits;
    return others;
  }
  [[nodiscard]] constexpr DTypes without(DTypes others) const {
    others.bits = bits & ~others.bits;
    return others;
  }
  bool operator==(const DTypes&) const = default;

 private:
  static constexpr std::uint64_t bit(DType dtype) {
    const auto number = static_cast<unsigned>(dtype);
    return number < capacity ? std::uint64_t{1} << number : 0;
  }
};
static_assert(std::size(dtype_table) <= DTypes::capacity);

// Exact arithmetic is in 32 and 64 bits only. Narrower values are loaded, stored, moved and cast. Booleans live in
// registers, and are u8 in memory.
namespace dtypes {
using enum DType;
inline constexpr DTypes none = {};
inline constexpr DTypes index = {i32};
inline constexpr DTypes single = {f32};
inline constexpr DTypes real = {f32, f64};
inline constexpr DTypes halves = {f16, bf16};
inline constexpr DTypes words = {i32, u32};
inline constexpr DTypes mask = {u32};
inline constexpr DTypes swapped = {i32, u32, f32, f64};
inline constexpr DTypes counters = {i32, u32, i64};
inline constexpr DTypes integers = {i32, u32, i64, u64};
inline constexpr DTypes logical = {boolean, i32, u32, i64, u64};
inline constexpr DTypes signs = {i32, i64, f32, f64};
inline constexpr DTypes slots = {i32, u32, i64, f32, f64};
inline constexpr DTypes numbers = {i32, u32, i64, u64, f32, f64};
inline constexpr DTypes stored = {i8, u8, i16, u16, i32, u32, i64, u64, f8_e4m3, f8_e5m2, f16, bf16, f32, f64};
inline constexpr DTypes any = stored.with({boolean});
}  // namespace dtypes

// X(name, tier, effect, dtypes, operands). `dtypes` are those of the result or, for a comparison or an operation with
// no result, of its first `v`. Operations on vectors work element by element. Each letter of `operands` is one operand:
//
//   t  a value of the result's type      r  a `variable` instruction      W  a row of Program::views
//   v  a value, as the row says          M  a row of Program::memories    P  a row of Program::products
//   c  one boolean                       S  a row of Program::scalars     T  a place in Program::text
//   i  one i32                           x  an index in elements: one i32, u32 or i64
//   *  the letter before it, once or more
// clang-format off
#define GIZ_IR_OPS(X)                                                                                                  \
  /* One element, whose bits are `immediate`, with zeros above them. */                                                \
  X(constant,            plain,    none,    any,      "")                                                              \
  /* One element, read from byte `immediate` (0, or 4 for the upper half) of the scalar's 8-byte slot. */              \
  X(scalar,              plain,    none,    slots,    "S")                                                             \
  X(thread,              plain,    none,    index,    "")                                                              \
  X(block,               plain,    none,    index,    "")                                                              \
  X(blocks,              plain,    none,    index,    "")                                                              \
  /* thread % subgroup size, and thread / subgroup size. */                                                            \
  X(lane,                optional, none,    index,    "")                                                              \
  X(subgroup,            optional, none,    index,    "")                                                              \
  /* Integers wrap. Floats round to nearest even and keep subnormals; nothing is fused or reordered. */                \
  X(add,                 plain,    none,    numbers,  "tt")                                                            \
  X(sub,                 plain,    none,    numbers,  "tt")                                                            \
  X(mul,                 plain,    none,    numbers,  "tt")                                                            \
  /* Integers truncate; x / 0 and x % 0 are 0; the lowest value / -1 is itself, and leaves 0. */                       \
  X(div,                 plain,    none,    numbers,  "tt")                                                            \
  X(rem,                 plain,    none,    integers, "tt")                                                            \
  /* The upper 32 bits of the 64-bit product. */                                                                       \
  X(mul_high,            plain,    none,    words,    "tt")                                                            \
  /* NaN wins, and -0 is below +0. */                                                                                  \
  X(min,                 plain,    none,    numbers,  "tt")                                                            \
  X(max,                 plain,    none,    numbers,  "tt")                                                            \
  X(neg,                 plain,    none,    signs,    "t")                                                             \
  X(abs,                 plain,    none,    signs,    "t")                                                             \
  X(fma,                 plain,    none,    real,     "ttt")                                                           \
  X(sqrt,                plain,    none,    real,     "t")                                                             \
  X(floor,               plain,    none,    real,     "t")                                                             \
  X(ceil,                plain,    none,    real,     "t")                                                             \
  X(trunc,               plain,    none,    real,     "t")                                                             \
  /* Ties go to even. */                                                                                               \
  X(round,               plain,    none,    real,     "t")                                                             \
  /* The hardware's approximations: a relative error under 2^-20 (log2: that, or an absolute one; tanh: 2^-10). */     \
  /* Subnormal inputs and results may count as zero. */                                                                \
  X(fast_exp2,           optional, none,    single,   "t")                                                             \
  X(fast_log2,           optional, none,    single,   "t")                                                             \
  X(fast_reciprocal,     optional, none,    single,   "t")                                                             \
  X(fast_rsqrt,          optional, none,    single,   "t")                                                             \
  X(fast_tanh,           optional, none,    single,   "t")                                                             \
  X(bit_and,             plain,    none,    logical,  "tt")                                                            \
  X(bit_or,              plain,    none,    logical,  "tt")                                                            \
  X(bit_xor,             plain,    none,    logical,  "tt")                                                            \
  X(bit_not,             plain,    none,    logical,  "t")                                                             \
  /* The count is taken modulo the width. Signed values shift their sign in. */                                        \
  X(shift_left,          plain,    none,    integers, "tt")                                                            \
  X(shift_right,         plain,    none,    integers, "tt")                                                            \
  X(leading_zeros,       plain,    none,    words,    "t")                                                             \
  X(popcount,            plain,    none,    words,    "t")                                                             \
  /* Two values of one type give as many booleans. Beside a NaN only not_equal holds. */                               \
  X(equal,               plain,    none,    numbers,  "vv")                                                            \
  X(not_equal,           plain,    none,    numbers,  "vv")                                                            \
  X(less,                plain,    none,    numbers,  "vv")                                                            \
  X(less_equal,          plain,    none,    numbers,  "vv")                                                            \
  /* The condition has one boolean for each element. */                                                                \
  X(select,              plain,    none,    any,      "vtt")                                                           \
  /* Integer to integer: extends by the source's sign, or wraps. An integer of 32 or 64 bits to f32 or f64, and */     \
  /* between f32 and any other float: nearest even; an 8-bit one saturates, and its NaN is 0x7F. f32 or f64 to */      \
  /* such an integer: toward zero, saturating, NaN gives 0. No others. */                                              \
  X(cast,                plain,    none,    stored,   "v")                                                             \
  /* Between types of one total size; element 0 has the lowest bits. */                                                \
  X(bitcast,             plain,    none,    stored,   "v")                                                             \
  /* A vector of one value; a vector of single values; element `immediate` of a vector. */                             \
  X(splat,               plain,    none,    any,      "v")                                                             \
  X(pack,                plain,    none,    any,      "v*")                                                            \
  X(extract,             plain,    none,    any,      "v")                                                             \
  /* A variable takes its operand each time that this is reached, and lasts to the end of its block. */                \
  X(variable,            plain,    reads,   any,      "t")                                                             \
  X(get,                 plain,    reads,   any,      "r")                                                             \
  X(set,                 plain,    writes,  any,      "rv")                                                            \
  /* Consecutive elements, whose address is a multiple of `immediate` bytes. The last `v` of the _if forms is one */   \
  /* boolean for all elements or one for each. Where it is false nothing is touched, and a load gives its `t`. */      \
  X(load,                plain,    reads,   stored,   "Mx")                                                            \
  X(load_if,             plain,    reads,   stored,   "Mxtv")                                                          \
  X(store,               plain,    writes,  stored,   "Mxv")                                                           \
  X(store_if,            plain,    writes,  stored,   "Mxvv")                                                          \
  /* A hint that the element will be read. Any index is allowed. `immediate` is 0 for the first cache, or 1. */        \
  X(prefetch,            optional, writes,  none,     "Mx")                                                            \
  /* One element; each gives the old value. compare_exchange takes (expected, desired). An f32 sum may count */        \
  /* subnormals as zero. `immediate` is a MemoryOrder: relaxed, but for i32 or u32 in a buffer on a target with */     \
  /* `has_ordered_atomics`. A compare_exchange compares bits, and one that fails releases nothing. No plugin is */     \
  /* handed a min or max of floats. */                                                                                 \
  X(atomic_add,          plain,    writes,  numbers,  "Mxt")                                                           \
  X(atomic_min,          plain,    writes,  swapped,  "Mxt")                                                           \
  X(atomic_max,          plain,    writes,  swapped,  "Mxt")                                                           \
  X(atomic_exchange,     plain,    writes,  swapped,  "Mxt")                                                           \
  X(compare_exchange,    plain,    writes,  swapped,  "Mxtt")                                                          \
  /* Blocks nest. A value can be used to the end of the block that made it. if_else may be left out. */                \
  X(if_begin,            plain,    control, none,     "c")                                                             \
  X(if_else,             plain,    control, none,     "")                                                              \
  X(if_end,              plain,    control, none,     "")                                                              \
  /* (begin, end, step), each thread's own. The result is the counter, and the body runs while it is below `end`. */   \
  X(loop_begin,          plain,    control, counters, "ttt")                                                           \
  X(loop_end,            plain,    control, none,     "")                                                              \
  /* A thread repeats the block, and leaves it at its one while_test when the condition is false. */                   \
  X(while_begin,         plain,    control, none,     "")                                                              \
  X(while_test,          plain,    control, none,     "c")                                                             \
  X(while_end,           plain,    control, none,     "")                                                              \
  /* Every thread of the workgroup reaches the same one. It orders their accesses to all memory. */                    \
  X(barrier,             plain,    writes,  none,     "")                                                              \
  /* Every thread of the subgroup reaches these, with one element. The source lane is the operand, or the thread's */  \
  /* own xor `immediate`, modulo the subgroup size. Where the workgroup ends before that lane, the result is */        \
  /* unspecified. */                                                                                                   \
  X(shuffle,             subgroup, writes,  words,    "ti")                                                            \
  X(shuffle_xor,         subgroup, writes,  words,    "t")                                                             \
  /* A tree: lane l takes in lane l + size / 2, then l + size / 4, and so on. Every lane gets lane 0's result. */      \
  X(subgroup_sum,        optional, writes,  numbers,  "t")                                                             \
  X(subgroup_min,        optional, writes,  numbers,  "t")                                                             \
  X(subgroup_max,        optional, writes,  numbers,  "t")                                                             \
  /* Where the condition is false, the message is reported later and the kernel goes on. No plugin is handed this. */  \
  X(require,             optional, writes,  none,     "cT")                                                            \
  /* (product, accumulator, left, right, keep): starts accumulator = (keep ? accumulator : 0) + left x right. The */   \
  /* unit's threads all reach it, with the same indices and `keep`. `right` is the index of the tile's first */        \
  /* element; so is `left`, or it is a vector in the accumulator's layout. */                                          \
  X(tile_multiply,       matrix,   writes,  none,     "Prvic")                                                         \
  /* Waits for all but the newest `immediate` multiplies. Until then their accumulators serve only further */          \
  /* multiplies, and their tiles must not change. */                                                                   \
  X(await_multiplies,    matrix,   writes,  none,     "")                                                              \
  /* (workgroup memory, index, buffer, index, when): starts to copy `immediate` bytes (4, 8 or 16, aligned so), or */  \
  /* zeros where `when` is false. commit_copies closes a thread's batch; await_copies waits for all but its newest */  \
  /* `immediate` batches. Other threads see the data after a barrier that follows the wait. */                         \
  X(copy_async,          optional, writes,  none,     "MxMxc")                                                         \
  X(commit_copies,       optional, writes,  none,     "")                                                              \
  X(await_copies,        optional, writes,  none,     "")                                                              \
  /* Before this the kernel stores to no buffer and reads only early inputs; after it all earlier work is done. */     \
  X(await_grid,          optional, writes,  none,     "")                                                              \
  /* Lets tensor_store, and units that read workgroup memory, see this thread's stores after the next barrier. */      \
  X(publish_shared,      optional, writes,  none,     "")                                                              \
  /* A barrier among each run of `immediate` threads, a multiple of the subgroup size. */                              \
  X(barrier_among,       async,    writes,  none,     "")                                                              \
  /* (barriers, which, ...). A phase ends when all its arrivals and expected bytes have come; the first is phase 0. */ \
  /* arrive_expecting adds `immediate` bytes to the phase, then arrives. arrive_at arrives in the cluster's */         \
  /* workgroup of that rank. await_phase waits while the running phase has the given parity. Accesses before an */     \
  /* arrival come before those after the wait; across workgroups, only those to workgroup memory. */                   \
  X(arrive,              async,    writes,  none,     "Mi")                                                            \
  X(arrive_expecting,    async,    writes,  none,     "Mi")                                                            \
  X(arrive_at,           async,    writes,  none,     "Mii")                                                           \
  X(await_phase,         async,    writes,  none,     "Mii")                                                           \
  /* (view, workgroup memory, index, barriers, which, coordinates...): one thread starts to copy a box, row-major, */  \
  /* with zeros past the view's edges, to a multiple of 128 bytes (of 8 rows if swizzled). All its bytes count on */   \
  /* the barrier. With `immediate` 1 it goes to the same place and barrier in every workgroup of the cluster. */       \
  X(tensor_load,         async,    writes,  none,     "WMiMii*")                                                       \
  /* (view, workgroup memory, index, coordinates...): the other way, leaving out what lies past the edges. */          \
  /* await_tensor_stores waits until all but the thread's newest `immediate` stores have read their boxes. */          \
  /* Its coordinates are not negative. */                                                                              \
  X(tensor_store,        async,    writes,  none,     "WMii*")                                                         \
  X(await_tensor_stores, async,    writes,  none,     "")                                                              \
  /* A barrier among all threads of the cluster, whose workgroups are consecutive. */                                  \
  X(cluster_barrier,     async,    writes,  none,     "")                                                              \
  /* From here on each of these four subgroups keeps `immediate` registers a thread. */                                \
  X(set_registers,       async,    writes,  none,     "")                                                              \
  /* fma of 16-bit floats, with subnormals. It may be rounded to f32 first. */                                         \
  X(fast_fma,            optional, none,    halves,   "ttt")                                                           \
  /* (low, high, selector): byte b is the one of their eight that bits 4b to 4b + 2 of the selector number. */         \
  X(permute_bytes,       optional, none,    words,    "ttt")                                                           \
  /* The workgroup's place along axis `immediate` of the run's grid, and the grid's size there. No plugin is */        \
  /* handed these. */                                                                                                  \
  X(block_along,         optional, none,    index,    "")                                                              \
  X(blocks_along,        optional, none,    index,    "")                                                              \
  /* The thread leaves the innermost loop, that loop's pass, or the kernel. */                                         \
  X(break_loop,          optional, control, none,     "")                                                              \
  X(continue_loop,       optional, control, none,     "")                                                              \
  X(exit,                optional, control, none,     "")                                                              \
  /* Every thread of the subgroup reaches these. Bit l of a ballot is the condition of lane 32 * `immediate` + l, */   \
  /* or 0 with no such lane. In a scan each lane l adds in lane l - 1, then lane l - 2, then l - 4, and so on. */      \
  X(ballot,              optional, writes,  mask,     "c")                                                             \
  X(subgroup_scan,       optional, writes,  numbers,  "t")                                                             \
  /* Every thread of the workgroup reaches the same one, and gets thread 0's result. A tree: thread t takes in */      \
  /* thread t + 1, then t + 2, then t + 4, and so on. They order no access to memory. */                               \
  X(workgroup_sum,       optional, writes,  numbers,  "t")                                                             \
  X(workgroup_min,       optional, writes,  numbers,  "t")                                                             \
  X(workgroup_max,       optional, writes,  numbers,  "t")                                                             \
  /* A line of text, and the words of the values that go into it. No plugin is handed this. */                         \
  X(print,               optional, writes,  none,     "Ti*")                                                           \
  /* (a, b, c): c plus the four products of an unsigned byte of a and the signed one of b in its place. It wraps. */   \
  X(dot_bytes,           optional, none,    index,    "ttt")                                                           \
  /* (product, memory, sums, left, right, keep): sums = (keep ? sums : 0) + left x right, by a memory unit. The */     \
  /* indices are those of the tiles' first elements, and the rows of the sums are `immediate` elements apart. */       \
  X(multiply_in_memory,  optional, writes,  none,     "PMiiic")
// clang-format on

/// One for each row of the table above.
enum class Op : std::uint16_t {
#define GIZ_IR_ENUMERATOR(name, ...) name,
  GIZ_IR_OPS(GIZ_IR_ENUMERATOR)
#undef GIZ_IR_ENUMERATOR
};

/// One row of the table.
struct OpInfo {
  Op op;
  std::string_view name;
  Tier tier;
  Effect effect;
  DTypes dtypes;
  std::string_view operands;

  /// Whether its last operand may repeat.
  [[nodiscard]] constexpr bool variadic() const { return operands.ends_with('*'); }
  /// The letter of the operand at `position`.
  [[nodiscard]] constexpr char letter(std::size_t position) const {
    return variadic() && position + 2 > operands.size() ? operands[operands.size() - 2] : operands[position];
  }
  /// Whether that operand is an instruction, and not a row of some table.
  [[nodiscard]] constexpr bool names_instruction(std::size_t position) const { return letter(position) >= 'a'; }
};

/// Every operation, by its number.
inline constexpr OpInfo op_table[] = {
#define GIZ_IR_ROW(name, tier, effect, types, operands) \
  {Op::name, #name, Tier::tier, Effect::effect, dtypes::types, operands},
    GIZ_IR_OPS(GIZ_IR_ROW)
#undef GIZ_IR_ROW
};

/// An operation's row.
[[nodiscard]] constexpr const OpInfo& info_of(Op op) { return op_table[static_cast<std::size_t>(op)]; }

/// Whether it is one of the rows from atomic_add to compare_exchange.
[[nodiscard]] constexpr bool is_atomic(Op op) { return op >= Op::atomic_add && op <= Op::compare_exchange; }

/// A set of operations, with room for those of later versions.
struct OpSet {
  std::uint64_t words[4] = {};

  [[nodiscard]] constexpr bool has(Op op) const { return (words[word(op)] & bit(op)) != 0; }
  /// This set and those operations.
  [[nodiscard]] constexpr OpSet with(std::initializer_list<Op> ops) const {
    OpSet more = *this;
    for (const Op op : ops) more.words[word(op)] |= bit(op);
    return more;
  }
  /// This set but for those operations.
  [[nodiscard]] constexpr OpSet without(std::initializer_list<Op> ops) const {
    OpSet fewer = *this;
    for (const Op op : ops) fewer.words[word(op)] &= ~bit(op);
    return fewer;
  }
  /// This set and a whole tier, as far as these headers know it.
  [[nodiscard]] constexpr OpSet with(Tier tier) const {
    OpSet more = *this;
    for (const OpInfo& row : op_table)
      if (row.tier == tier) more = more.with({row.op});
    return more;
  }

 private:
  static constexpr std::size_t word(Op op) { return static_cast<std::size_t>(op) / 64; }
  static constexpr std::uint64_t bit(Op op) { return std::uint64_t{1} << (static_cast<std::size_t>(op) % 64); }
};
static_assert(std::size(op_table) <= 8 * sizeof(OpSet));

}  // namespace giz::ir
