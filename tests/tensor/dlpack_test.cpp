// DLPack in both directions, with the test as the other library.
#include "tensor/src/array/dlpack_abi.hpp"
#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;
using GpuDlpack = OnRealGpu;

/// Host memory that reads as f32 [3, 2] from its second element, column by column.
struct Foreign {
  Foreign() {
    managed.dl_tensor = {memory, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, sizeof(float)};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; };
  }

  float memory[7] = {-1, 0, 1, 2, 3, 4, 5};
  std::int64_t shape[2] = {3, 2}, strides[2] = {1, 3};
  DLManagedTensor managed = {};
  int deletions = 0;
};

TEST(Dlpack, LendsAViewThatOutlivesItsHandles) {
  const Gpu cpu = open_device("cpu");
  const std::int64_t before = cpu.used();
  DLManagedTensor* lent = to_dlpack((counting({2, 3}).on(cpu) + 10).slice({0, 1}, {}).transpose());
  const DLTensor& tensor = lent->dl_tensor;
  EXPECT_EQ(tensor.device.device_type, kDLCPU);
  ASSERT_EQ(tensor.ndim, 2);
  EXPECT_EQ(Ints(tensor.shape, tensor.shape + 2), Ints({2, 2}));
  EXPECT_EQ(Ints(tensor.strides, tensor.strides + 2), Ints({1, 3}));
  EXPECT_EQ(tensor.byte_offset, 0U);
  EXPECT_EQ(static_cast<const float*>(tensor.data)[4], 15);
  EXPECT_EQ(cpu.used(), before + 24);
  lent->deleter(lent);
  EXPECT_EQ(cpu.used(), before);
}

TEST(Dlpack, NamesEachDtypeAsTheStandardDoes) {
  const Gpu cpu = open_device("cpu");
  const std::tuple<DType, int, int> types[] = {{boolean, 6, 8}, {i8, 0, 8},       {u8, 1, 8},      {i32, 0, 32},
                                               {u32, 1, 32},    {i64, 0, 64},     {f16, 2, 16},    {bf16, 4, 16},
                                               {f32, 2, 32},    {f64, 2, 64},     {i16, 0, 16},    {u16, 1, 16},
                                               {u64, 1, 64},    {f8_e4m3, 10, 8}, {f8_e5m2, 12, 8}};
  for (const auto& [dtype, code, bits] : types) {
    DLManagedTensor* lent = to_dlpack(counting({2}, dtype).on(cpu));
    const DLDataType type = lent->dl_tensor.dtype;
    EXPECT_EQ(std::vector<int>({type.code, type.bits, type.lanes}), std::vector({code, bits, 1})) << name_of(dtype);
    EXPECT_EQ(from_dlpack(cpu, lent).dtype(), dtype);
  }
}

TEST(Dlpack, BorrowsMemoryAndGivesItBackOnce) {
  const Gpu cpu = open_device("cpu");
  Foreign foreign;
  Array x = from_dlpack(cpu, &foreign.managed);
  EXPECT_EQ(floats(x), Floats({0, 3, 1, 4, 2, 5}));
  x.assign(x * 2);
  EXPECT_EQ(foreign.deletions, 0);
  x.dispose();
  cpu.sync();
  EXPECT_EQ(foreign.deletions, 1);
  EXPECT_EQ(Floats(foreign.memory, foreign.memory + 7), Floats({-1, 0, 2, 4, 6, 8, 10}));
}

TEST(Dlpack, TakesWhatTheStandardLetsBeNull) {
  const Gpu cpu = open_device("cpu");
  Foreign dense, none;
  dense.managed.dl_tensor.strides = nullptr;
  dense.managed.deleter = nullptr;
  EXPECT_EQ(floats(from_dlpack(cpu, &dense.managed)), Floats({0, 1, 2, 3, 4, 5}));
  none.shape[0] = 0;
  none.managed.dl_tensor.data = nullptr;
  EXPECT_EQ(from_dlpack(cpu, &none.managed).shape(), Shape({0, 2}));
  EXPECT_EQ(none.deletions, 1);
  cpu.sync();
}

TEST(Dlpack, LeavesARefusedTensorWithItsOwner) {
  const Gpu cpu = open_device("cpu");
  const auto expect_refused = [&](std::string_view text, void (*damage)(DLTensor&)) {
    Foreign foreign;
    damage(foreign.managed.dl_tensor);
    EXPECT_USAGE(("from_dlpack", text), from_dlpack(cpu, &foreign.managed));
    EXPECT_EQ(foreign.deletions, 0) << text;
  };
  expect_refused("of type 2", [](DLTensor& t) { t.device.device_type = kDLCUDA; });
  expect_refused("device 1", [](DLTensor& t) { t.device.device_id = 1; });
  expect_refused("4 lanes", [](DLTensor& t) { t.dtype.lanes = 4; });
  expect_refused("9 axes", [](DLTensor& t) { t.ndim = 9; });
  expect_refused("negative", [](DLTensor& t) { t.shape[0] = -3; });
  expect_refused("too large", [](DLTensor& t) { t.strides[1] = INT64_MIN; });
  expect_refused("too large", [](DLTensor& t) { t.strides[0] = INT64_MAX; });
  expect_refused("not aligned", [](DLTensor& t) { t.byte_offset = 2; });
  expect_refused("null", [](DLTensor& t) { t.data = nullptr; });
  EXPECT_USAGE(("null"), from_dlpack(cpu, static_cast<DLManagedTensor*>(nullptr)));
  EXPECT_ERROR(unavailable, ("to_dlpack", "check"), to_dlpack(counting({1}).on(open_device("check:sm_90"))));
}

TEST(Dlpack, CopiesATensorWithNegativeStridesAndRefusesToWriteIt) {
  const Gpu cpu = open_device("cpu");
  Foreign foreign;
  foreign.strides[0] = -1, foreign.strides[1] = -3;
  foreign.managed.dl_tensor.byte_offset = 6 * sizeof(float);
  const Array x = from_dlpack(cpu, &foreign.managed);
  EXPECT_EQ(floats(x), Floats({5, 2, 4, 1, 3, 0}));
  EXPECT_EQ(foreign.deletions, 1);
  EXPECT_USAGE(("read-only"), x.assign(x + 1));
}

TEST(Dlpack, VersionOneSharesMemoryAndKeepsItReadOnly) {
  const Gpu cpu = open_device("cpu");
  const Array x = counting({3}).on(cpu) + 1;
  DLManagedTensorVersioned* lent = to_dlpack_versioned(x);
  EXPECT_EQ(std::pair(lent->version.major, lent->flags), std::pair(1U, std::uint64_t{0}));
  EXPECT_EQ(static_cast<const float*>(lent->dl_tensor.data)[2], 3);
  from_dlpack(cpu, lent).assign(x * 2);
  EXPECT_EQ(floats(x), Floats({2, 4, 6}));

  const Array seen = from_dlpack(cpu, to_dlpack_versioned(x, {.read_only = true}));
  EXPECT_USAGE(("read-only"), seen.slice({1}, {}).assign(x.slice({1}, {}) + 1));
  EXPECT_USAGE(("read-only"), cpu.write(seen.buffer(), {0}));
  EXPECT_USAGE(("read-only"), to_dlpack(seen));
  EXPECT_EQ(floats(seen + 1), Floats({3, 5, 7}));
  lent = to_dlpack_versioned(seen);
  EXPECT_EQ(lent->flags, 1U);
  lent->version.major = 2;
  EXPECT_USAGE(("DLPack 2."), from_dlpack(cpu, lent));
  lent->deleter(lent);
  EXPECT_USAGE(("no streams"), to_dlpack_versioned(x, {.stream = 1}));
}

TEST_F(GpuDlpack, TheReceiversStreamWaitsAndTheHostDoesNot) {
  const Queue theirs = gpu.new_queue();
  Array x = Array::full(gpu, f32, {1 << 24}, 0);
  for (int step = 0; step < 100; ++step) x = x + 1;
  const GpuStats before = gpu.stats();
  DLManagedTensorVersioned* lent = to_dlpack_versioned(x, {.stream = theirs.stream()});
  EXPECT_EQ(gpu.stats().syncs, before.syncs);
  const OnQueue scope(theirs);
  EXPECT_EQ(floats(from_dlpack(gpu, lent).min()), Floats({100}));
  EXPECT_USAGE(("forbids"), to_dlpack_versioned(x, {.stream = gpu.kind() == "cuda" ? 0 : 1}));
}

TEST_F(GpuDlpack, RoundTripSharesTheMemory) {
  const Array x = counting({2, 3}).on(gpu);
  DLManagedTensor* lent = to_dlpack(x.transpose());
  EXPECT_NE(lent->dl_tensor.device.device_type, kDLCPU);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(lent->dl_tensor.data), x.buffer().address());
  const Array borrowed = from_dlpack(gpu, lent);
  borrowed.assign(borrowed + 1);
  EXPECT_EQ(floats(x), Floats({1, 2, 3, 4, 5, 6}));
}

}  // namespace
}  // namespace giz::test
