// Linking objects, and the memory that their code takes.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <fstream>
#include <optional>
#include <thread>

#include "plugins/cpu/src/jit/object_compiler.hpp"
#include "plugins/cpu/src/load/code_heap.hpp"
#include "plugins/cpu/src/load/link.hpp"
#include "plugins/cpu/src/load/relocations.hpp"
#include "tests/cpu/rig.hpp"
#include "tests/support/effort.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using cpu::CodeHeap;
using cpu::InstructionSet;
using CpuLinker = WithLlvm;

std::uint32_t relocated(InstructionSet set, std::uint32_t type, std::uint32_t word, std::int64_t from,
                        std::int64_t to) {
  return cpu::rules_of(set).relocation_type(type).apply(word, from, to);
}

// The words are those that an assembler gives for the instructions in the comments.
TEST(CpuRelocations, FillTheirFieldsAndKeepTheRest) {
  using enum InstructionSet;
  EXPECT_EQ(relocated(x86, 2, 0, 0x100, 0x0C), 0xFFFFFF0CU);
  EXPECT_EQ(relocated(arm, 283, 0x94000000, 0x10, 0x08), 0x97FFFFFEU);     // bl .-8
  EXPECT_EQ(relocated(arm, 275, 0x90000008, 0xFFC, 0x7000), 0xF0000028U);  // adrp x8, 7 pages on
  EXPECT_EQ(relocated(arm, 275, 0x90000008, 0x1000, 0xFFF), 0xF0FFFFE8U);  // adrp x8, 1 page back
  EXPECT_EQ(relocated(arm, 277, 0x91000108, 0, 0x7123), 0x91048D08U);      // add x8, x8, #0x123
  EXPECT_EQ(relocated(arm, 299, 0x3DC00100, 0, 0x7FF0), 0x3DC3FD00U);      // ldr q0, [x8, #0xff0]
}

TEST(CpuRelocations, RefuseWhatTheirFieldsCannotHold) {
  using enum InstructionSet;
  const auto expect_reach = [](InstructionSet set, std::uint32_t type, int bits, std::int64_t step) {
    const std::int64_t reach = std::int64_t{1} << bits;
    EXPECT_NE(relocated(set, type, 0, 0, reach - step), relocated(set, type, 0, reach, 0));
    EXPECT_TRUE(throws(Kind::compile, {"out of reach"}, [&] { return relocated(set, type, 0, 0, reach); }));
    EXPECT_TRUE(throws(Kind::compile, {"out of reach"}, [&] { return relocated(set, type, 0, reach + step, 0); }));
  };
  expect_reach(x86, 2, 31, 1);
  expect_reach(arm, 283, 27, 4);
  expect_reach(arm, 275, 32, 4096);
  EXPECT_TRUE(throws(Kind::compile, {"misaligned"}, [] { return relocated(arm, 299, 0, 0, 8); }));
  EXPECT_TRUE(throws(Kind::compile, {"type 10"}, [] { return relocated(x86, 10, 0, 0, 0); }));
}

/// A program with constants, barriers and calls, as each instruction set's least processor runs it.
struct Sample {
  InstructionSet instruction_set;
  cpu::KernelSymbols symbols;
  std::string object;

  static Sample of(const char* arch, const std::string& library_file = installed_libraries()[0]) {
    Rig rig(Opening{.settings = {{"library", "off"}}});
    must(rig.plugin.describe(arch, rig.target));
    const cpu::Architecture& architecture = cpu::find_architecture(arch);
    const cpu::LlvmLibrary library(library_file);
    cpu::ObjectCompiler compiler(library, cpu::Processor::any_of(architecture));
    const Program program = random_program(3, 48);
    return {architecture.instruction_set, cpu::KernelSymbols(rig.load(program)->program),
            compiler.compile(rig.source_of(program))};
  }

  [[nodiscard]] cpu::LinkedKernel link(std::string_view bytes) const {
    return cpu::link_kernel(bytes, symbols, instruction_set);
  }
};

TEST_F(CpuLinker, EachLibrarysObjectsForArmLink) {
  for (const std::string& library : installed_libraries()) {
    const Sample sample = Sample::of("neon", library);
    const cpu::LinkedKernel linked = sample.link(sample.object);
    EXPECT_LT(linked.entry_offset, linked.code.size());
    EXPECT_TRUE(throws(Kind::compile, {"another processor"},
                       [&] { return cpu::link_kernel(sample.object, sample.symbols, InstructionSet::x86); }));
  }
}

TEST_F(CpuLinker, DamageIsRefusedOrStaysWithinBounds) {
  for (const char* const arch : {"sse2", "neon"}) {
    const Sample sample = Sample::of(arch);
    const std::size_t size = sample.object.size();
    for (std::size_t kept = 0; kept < size; kept += 1 + size / 200)
      EXPECT_TRUE(throws(Kind::compile, {"link"}, [&] { return sample.link(sample.object.substr(0, kept)); }));

    // The tables lie at the two ends of the file.
    int refused = 0;
    for (const std::uint32_t choice : noise(rounds(3'000, 100'000))) {
      std::string damaged = sample.object;
      const std::size_t from_end = (choice >> 8) % std::min<std::size_t>(size, 1500);
      damaged[(size + 63 - from_end) % size] = static_cast<char>(choice);
      try {
        const cpu::LinkedKernel linked = sample.link(damaged);
        ASSERT_LT(linked.entry_offset, linked.code.size());
        ASSERT_LT(linked.code.size(), size + 16 * cpu::code_alignment);
      } catch (const GpuError& error) {
        ASSERT_EQ(error.kind(), Kind::compile) << error.what();
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

TEST_F(CpuLinker, VariablesAndUnknownFunctionsAreRefused) {
  Rig rig;
  const auto load_with = [&](const std::string& more) {
    const std::string image = rig.image_of(rig.source_of(saxpy()) + more);
    return rig.load(saxpy(), &image);
  };
  EXPECT_TRUE(throws(Kind::compile, {"variables"}, [&] { return load_with("@count = global i32 1"); }));
  EXPECT_TRUE(throws(Kind::compile, {"calls `abort`"}, [&] {
    return load_with("declare void @abort() define void @f() { call void @abort() ret void }");
  }));
}

TEST(CpuCodeHeap, CodeOfAnySizeKeepsItsBytesWhileOthersComeAndGo) {
  CodeHeap heap;
  const auto churn = [&](std::uint32_t seed) {
    std::pair<std::string, std::unique_ptr<CodeHeap::Code>> held[64];
    for (const std::uint32_t choice : noise(600, seed)) {
      auto& [bytes, code] = held[choice % std::size(held)];
      ASSERT_TRUE(!code || std::memcmp(code->data(), bytes.data(), bytes.size()) == 0);
      bytes.assign(1 + (choice >> (11 + choice / 64 % 16)), static_cast<char>(choice | 1));
      code = std::make_unique<CodeHeap::Code>(heap, bytes);
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(code->data()) % cpu::code_alignment, 0U);
    }
  };
  std::thread other(churn, 2);
  churn(1);
  other.join();
}

#ifdef __linux__
/// The lines of the process's memory map whose rights start with `rights`.
int count_mappings(std::string_view rights = "") {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.substr(line.find(' ') + 1).starts_with(rights) ? 1 : 0;
  return count;
}

bool is_resident(const std::byte* page) {
  unsigned char state = 0;
  return mincore(const_cast<std::byte*>(page), 1, &state) == 0 && (state & 1) != 0;
}

TEST(CpuCodeHeap, ManyKernelsTakeFewMappingsAndGiveEverythingBack) {
  const std::int64_t count = rounds(10'000, 100'000);
  const int before = count_mappings(), executable_before = count_mappings("r-x");
  CodeHeap heap;
  std::deque<std::optional<CodeHeap::Code>> kernels(count);
  for (auto& kernel : kernels) kernel.emplace(heap, "some code");
  EXPECT_LT(count_mappings() - before, count / 100);
  EXPECT_EQ(count_mappings("rwx"), 0);

  for (std::int64_t at = 0; at < count; at += 2) {
    const std::byte* const page = kernels[at]->data();
    ASSERT_TRUE(is_resident(page));
    kernels[at].reset();
    ASSERT_FALSE(is_resident(page));
  }
  EXPECT_LT(count_mappings() - before, count / 100);
  kernels.clear();
  EXPECT_EQ(count_mappings("r-x"), executable_before);
}

/// Takes the address space that a buffer of 5 GiB would, and fills the gaps above it. The next mapping then goes
/// into the page that `open_gap` frees, and the one after it to the other side of the buffer.
class HugeBuffer {
 public:
  HugeBuffer() {
    while (gaps_.emplace_back(map(page_)) > start_) continue;
  }
  HugeBuffer(const HugeBuffer&) = delete;
  HugeBuffer& operator=(const HugeBuffer&) = delete;
  ~HugeBuffer() {
    munmap(start_, bytes_);
    for (std::byte* const gap : gaps_) munmap(gap, page_);
  }

  void open_gap() { munmap(start_ + (bytes_ -= page_), page_); }

 private:
  static std::byte* map(std::size_t bytes) {
    void* const pages = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return static_cast<std::byte*>(pages);
  }

  const std::size_t page_ = sysconf(_SC_PAGESIZE);
  std::size_t bytes_ = std::size_t{5} << 30;
  std::byte* const start_ = map(bytes_);
  std::vector<std::byte*> gaps_;
};

Program scaling(float factor) {
  Builder k("scaling", 16);
  const Memory data = k.output(DType::f32);
  data.store(k.thread(), data.load(k.thread()) * factor);
  return k.finish();
}

TEST_F(CpuLinker, ConstantsAreRightBesideAHugeBuffer) {
  for (const std::string& library : installed_libraries()) {
    Rig rig({{{"library", library}}});
    for (const float factor : {1.25F, 3.5F, 7.75F}) {
      const std::string image = rig.image_of(rig.source_of(scaling(factor)));
      HugeBuffer buffer;
      buffer.open_gap();
      Words data(16, std::bit_cast<std::uint32_t>(2.0F));
      const auto kernel = rig.load(scaling(factor), &image);
      rig.launch(*kernel, 1, {&data});
      rig.sync();
      EXPECT_EQ(std::bit_cast<float>(data[0]), 2 * factor) << library;
    }
  }
}

TEST_F(CpuLinker, DistinctKernelsShareMappingsAndLeaveNone) {
  constexpr int count = 60;
  Rig rig;
  static_cast<void>(rig.load(scaling(0.5F)));
  const int before = count_mappings("r-");
  std::vector<std::unique_ptr<Rig::Kernel>> kernels(count);
  for (float factor = 2; auto& kernel : kernels) kernel = rig.load(scaling(++factor + 0.5F));
  EXPECT_LE(count_mappings("r-") - before, count / 10);
  kernels.clear();
  EXPECT_EQ(count_mappings("r-"), before);
}
#endif

}  // namespace
}  // namespace giz::test
