// Finding the driver, opening a GPU, and each reason for having none.
#include "plugins/common/src/library.hpp"
#include "tests/cuda/plugin/fixture.hpp"

namespace giz::test {
namespace {

constexpr FailureKind unavailable = FailureKind::unavailable;

class CudaOpening : public OnStandIn {
 protected:
  Status count() { return cuda.count_devices(settings, devices); }
  std::int32_t devices = 0;
};

TEST_F(CudaOpening, DescribesArchitecturesWithNoDriver) {
  must(cuda.describe("", target));
  EXPECT_STREQ(target.arch, "sm_90");
  must(cuda.describe("sm_120", target));
  EXPECT_STREQ(target.arch, "sm_120");
  EXPECT_TRUE(fails(cuda.describe("gfx942", target), unavailable, {"gfx942", "sm_75"}));
  EXPECT_EQ(stand_in::calls_of("cuInit"), 0);
}

TEST_F(CudaOpening, ReportsTheCardAsTheDriverDescribesIt) {
  must(try_open_on({.cards = {{"Stand-in H100 PCIe", 90, 114, 200000}}}));
  EXPECT_STREQ(info.name, "Stand-in H100 PCIe");
  EXPECT_EQ(info.device_class, plugin::DeviceClass::gpu);
  EXPECT_NE(std::string(info.compiler).find("CUDA 13.0"), std::string::npos);
  EXPECT_EQ(info.reserve_bytes, 128 << 20);
  EXPECT_STREQ(target.arch, "sm_90");
  EXPECT_EQ(target.compute_units, 114);
  EXPECT_EQ(target.shared_bytes, 200000);
}

TEST_F(CudaOpening, EachChipAndDriverGetsCodeThatBothTake) {
  struct Row {
    int capability, driver;
    const char* arch;
  };
  for (const Row row :
       {Row{75, 11040, "sm_75"}, Row{86, 11040, "sm_86"}, Row{89, 11040, "sm_87"}, Row{89, 12040, "sm_89"},
        Row{90, 12000, "sm_90"}, Row{100, 12080, "sm_100"}, Row{121, 12080, "sm_120"}, Row{130, 14000, "sm_121"}}) {
    SCOPED_TRACE(row.arch);
    must(try_open_on({.driver_version = row.driver, .cards = {{.capability = row.capability, .shared_bytes = 65536}}}));
    EXPECT_STREQ(target.arch, row.arch);

    Builder k("first", 32);
    const Memory out = k.output(DType::i32);
    k.await_grid();
    out.store(k.thread(), k.thread());
    must(
        device->launch(Call{.kernel = load(k.finish()), .buffers = {allocate(128)}, .may_start_early = true}.launch()));
    sync();
    EXPECT_EQ(stand_in::ran_kernels().at(0).started_early, public_target().has_early_start);
  }
}

TEST_F(CudaOpening, OnlyTuringCardsWithTensorCoresHaveAMatrixUnit) {
  const auto units_of = [&](const char* name) {
    must(try_open_on({.cards = {{.name = name, .capability = 75, .shared_bytes = 65536}}}));
    return public_target().matrix_units.size();
  };
  for (const char* name :
       {"NVIDIA GeForce GTX 1630", "GeForce GTX 1650 Ti with Max-Q Design", "NVIDIA GeForce GTX 1660 SUPER",
        "NVIDIA GeForce MX450", "NVIDIA GeForce MX550", "NVIDIA T400 4GB", "NVIDIA T500", "NVIDIA T550 Laptop GPU",
        "T600", "Quadro T1000", "NVIDIA T1200 Laptop GPU", "Quadro T2000", "NVIDIA CMP 30HX"})
    EXPECT_EQ(units_of(name), 0) << name;
  for (const char* name : {"NVIDIA GeForce RTX 2060", "NVIDIA TITAN RTX", "Quadro RTX 4000", "Quadro RTX 6000",
                           "Tesla T4", "NVIDIA T4G", "Tesla T10", "Tesla T40", "GRID T4-16Q", "NVIDIA CMP 40HX"})
    EXPECT_EQ(units_of(name), 1) << name;
}

TEST_F(CudaOpening, AMachineWithNoDriverIsToldToInstallOne) {
  if (VendorLibrary({"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"})) GTEST_SKIP() << "this machine has a driver";
  settings.values.clear();
  EXPECT_TRUE(fails(count(), unavailable, {"no NVIDIA driver", "libcuda.so.1", "Install"}));
}

TEST_F(CudaOpening, AMissingLibraryNamesThePathAndTheSetting) {
  settings.values["library"] = "/no/such/libcuda.so.1";
  EXPECT_TRUE(fails(count(), unavailable, {"/no/such/libcuda.so.1", "No such file", "cuda.library"}));
}

TEST_F(CudaOpening, ALibraryThatIsNoDriverNamesTheMissingCall) {
  settings.values["library"] = "libm.so.6";
  EXPECT_TRUE(fails(count(), unavailable, {"libm.so.6", "cuInit"}));
}

TEST_F(CudaOpening, TheStubIsNamedThoughItGivesNoText) {
  stand_in::reset({.is_stub = true});
  const Status status = count();
  ASSERT_TRUE(fails(status, unavailable, {"error 34", "stub", "LD_LIBRARY_PATH", stand_in::driver_path()}));
  EXPECT_EQ(status.failure->code, 34);
}

TEST_F(CudaOpening, AnErrorWithoutATextKeepsItsNumber) {
  stand_in::reset({.has_error_texts = false});
  stand_in::fail_call("cuInit", 1234);
  EXPECT_TRUE(fails(count(), plugin::FailureKind::driver, {"cuInit gave error 1234."}));
}

TEST_F(CudaOpening, EachReasonOfTheDriverComesWithItsRemedy) {
  const std::pair<int, const char*> reasons[] = {
      {3, "fork"},         {100, "CUDA_VISIBLE_DEVICES"}, {304, "/dev/nvidia"}, {802, "fabricmanager"},
      {803, "mismatched"}, {804, "mismatched"},           {999, "nvidia_uvm"},  {2, "stand-in text"}};
  for (const auto& [code, remedy] : reasons) {
    stand_in::fail_call("cuInit", code);
    // Automatic choice warns of all but a machine with no GPU.
    const plugin::FailureKind kind = code == 100 ? unavailable
                                     : code == 2 ? plugin::FailureKind::memory
                                                 : plugin::FailureKind::driver;
    EXPECT_TRUE(fails(count(), kind, {"error " + std::to_string(code), "STAND_IN_NAME", remedy}));
  }
  stand_in::fail_call("cuDevicePrimaryCtxRetain", 46);
  EXPECT_TRUE(fails(try_open(), unavailable, {"error 46", "compute mode"}));
  EXPECT_TRUE(succeeds(try_open()));
}

TEST_F(CudaOpening, AnOldDriverOrChipNamesBothVersions) {
  EXPECT_TRUE(fails(try_open_on({.driver_version = 11020}), unavailable, {"11.2", "11.4", "Update"}));
  EXPECT_TRUE(fails(try_open_on({.cards = {{"Stand-in V100", 70}}}), unavailable, {"Stand-in V100", "sm_70", "sm_75"}));
}

TEST_F(CudaOpening, CountsDevicesAndRefusesOtherIndexes) {
  stand_in::reset({.cards = {{}, a100}});
  must(count());
  EXPECT_EQ(devices, 2);
  EXPECT_EQ(stand_in::calls_of("cuDevicePrimaryCtxRetain"), 0);
  EXPECT_TRUE(fails(try_open(2), unavailable, {"cuda:2", "2 GPUs"}));
  EXPECT_TRUE(fails(try_open(-1), unavailable, {"cuda:-1"}));
  open(1);
  EXPECT_STREQ(target.arch, "sm_80");
}

TEST_F(CudaOpening, BorrowsNoDevice) {
  plugin::Device* opened = nullptr;
  EXPECT_TRUE(fails(cuda.open({.settings = &settings, .borrowed = this}, info, target, opened), unavailable,
                    {"Options::borrowed"}));
}

TEST_F(CudaOpening, AnOlderArchitectureKeepsTheCardsSizeAndHasTuningsOfItsOwn) {
  settings.values["arch"] = "sm_80";
  open();
  EXPECT_STREQ(target.arch, "sm_80");
  EXPECT_STREQ(info.name, "Stand-in H100 as sm_80");
  EXPECT_EQ(target.compute_units, 132);
  EXPECT_EQ(target.shared_bytes, 163 << 10);
  EXPECT_FALSE(public_target().has_tma);

  must(try_open_on({.cards = {{.capability = 89, .shared_bytes = 99 << 10}}}));
  EXPECT_EQ(target.shared_bytes, 99 << 10);
}

TEST_F(CudaOpening, ASelectedArchitectureWinsOverTheSetting) {
  settings.values["arch"] = "sm_80";
  ir::TargetInfo turing;
  must(cuda.describe("sm_75", turing));
  plugin::Device* opened = nullptr;
  must(cuda.open({.settings = &settings, .imitate = &turing}, info, target, opened));
  device.reset(opened);
  EXPECT_STREQ(target.arch, "sm_75");
}

TEST_F(CudaOpening, AnArchitectureThatCannotRunIsRefused) {
  settings.values["arch"] = "ampere";
  EXPECT_TRUE(fails(try_open(), FailureKind::usage, {"cuda.arch", "ampere"}));
  settings.values["arch"] = "sm_100";
  EXPECT_TRUE(fails(try_open(), unavailable, {"is sm_90", "sm_100"}));
  settings.values["arch"] = "sm_90";
  EXPECT_TRUE(fails(try_open_on({.cards = {{.capability = 100}}}), unavailable, {"is sm_100", "sm_90"}));
  EXPECT_TRUE(fails(try_open_on({.driver_version = 11080}), unavailable, {"11.8", "sm_90"}));
}

TEST_F(CudaOpening, OffersTensorMapsOnlyWhereChipAndDriverHaveThem) {
  open();
  EXPECT_NE(plugin::query<plugin::TensorMaps>(*device), nullptr);
  EXPECT_EQ(plugin::query<plugin::Compiler>(*device), nullptr);
  must(try_open_on({.cards = {a100}}));
  EXPECT_EQ(plugin::query<plugin::TensorMaps>(*device), nullptr);
  must(try_open_on({.driver_version = 11080}));
  EXPECT_EQ(plugin::query<plugin::TensorMaps>(*device), nullptr);
}

}  // namespace
}  // namespace giz::test
