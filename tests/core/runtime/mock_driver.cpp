#include "tests/core/runtime/mock_driver.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "codegen/src/ir/inspect.hpp"

namespace giz::test {

MockDriver& mock() {
  static auto* const driver = new MockDriver();
  return *driver;
}

namespace {

using plugin::fail;
using plugin::FailureKind;
using plugin::Region;
using plugin::Status;

/// A launch takes this long for each workgroup, on the mock's own clock.
constexpr std::int64_t nanoseconds_per_block = 1000;

std::mutex driver_mutex;
const plugin::Host* host = nullptr;

template <class F>
Status call(const char* name, F body) noexcept {
  const std::lock_guard lock(driver_mutex);
  MockDriver& driver = mock();
  if (driver.has_shut_down) std::_Exit(EXIT_FAILURE);
  ++driver.calls[name];
  std::optional<Sabotage>& plan = driver.sabotage;
  if (plan && (plan->call.empty() || plan->call == name) && plan->after-- <= 0) {
    const FailureKind kind = plan->kind;
    if (--plan->times == 0) plan.reset();
    return fail(kind, "a planted failure", name, 700);
  }
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return {};
  } else {
    return body();
  }
}

/// The core destroys it.
template <class T, class... Args>
T* make(Args&&... arguments) {
  return new T(std::forward<Args>(arguments)...);
}

/// Queued work holds a copy of the token of all that it uses.
using Token = std::shared_ptr<char>;

template <class Interface>
class Tracked : public Interface {
 public:
  Tracked() { ++mock().live_objects; }
  virtual ~Tracked() { --mock().live_objects; }
  void destroy() noexcept override {
    const std::lock_guard lock(driver_mutex);
    if (mock().has_shut_down) std::_Exit(EXIT_FAILURE);
    if (token.use_count() > 1) {
      mock().destroyed_in_use.emplace_back(this);
    } else {
      delete this;
    }
  }

  Token token = std::make_shared<char>();
};

struct Work {
  std::function<void()> run;
  std::vector<Token> uses = {};
};

struct Stream {
  std::uint64_t add(Work work) {
    pending.push_back(std::move(work));
    mock().most_queued = std::max(mock().most_queued, ++mock().queued);
    return done + pending.size();
  }
  void run_through(std::uint64_t position) {
    for (; done < position; ++done, --mock().queued) {
      pending.front().run();
      pending.pop_front();
    }
  }

  std::deque<Work> pending;
  std::uint64_t done = 0;
};

/// Device memory, pinned memory or the user's own, all of which kernels can reach by address.
class Storage {
 public:
  Storage(std::byte* data, std::int64_t size, std::int64_t* account) : span(data, size), account_(account) {
    if (account != nullptr) *account += size;
  }
  Storage(std::int64_t size, std::int64_t& account)
      : Storage(static_cast<std::byte*>(std::aligned_alloc(256, (size + 255) / 256 * 256)), size, &account) {}
  Storage(const Storage&) = delete;
  ~Storage() {
    if (account_ == nullptr) return;
    *account_ -= std::ssize(span);
    std::free(span.data());
  }

  std::span<std::byte> span;

 private:
  std::int64_t* account_;
};

struct MockBuffer final : Tracked<plugin::Buffer>, Storage {
  using Storage::Storage;
  [[nodiscard]] std::uint64_t address() const noexcept override {
    return mock().has_addresses ? reinterpret_cast<std::uintptr_t>(span.data()) : 0;
  }
};

struct MockPinned final : Tracked<plugin::PinnedMemory>, Storage {
  explicit MockPinned(std::int64_t size) : Storage(size, mock().pinned_bytes) { all()[span.data()] = this; }
  ~MockPinned() override { all().erase(span.data()); }
  [[nodiscard]] std::byte* data() const noexcept override { return span.data(); }
  [[nodiscard]] std::uint64_t address() const noexcept override { return reinterpret_cast<std::uintptr_t>(data()); }

  static std::map<const std::byte*, MockPinned*, std::greater<>>& all() {
    static auto* const table = new std::map<const std::byte*, MockPinned*, std::greater<>>();
    return *table;
  }
  static Token token_at(const std::byte* data, std::int64_t size) {
    const auto found = all().lower_bound(data);
    const bool is_pinned = found != all().end() && data + size <= found->first + found->second->span.size();
    EXPECT_TRUE(is_pinned) << "a queued copy was given memory that is not pinned";
    return is_pinned ? found->second->token : nullptr;
  }
};

plugin::HostRegion use(const Region& region, Work& work) {
  if (region.buffer == nullptr) return {};
  const auto& buffer = *static_cast<MockBuffer*>(region.buffer);
  EXPECT_LE(region.offset + region.bytes, std::ssize(buffer.span));
  work.uses.push_back(buffer.token);
  return {buffer.span.data() + region.offset, region.bytes};
}

struct MockKernel final : Tracked<plugin::Kernel> {
  explicit MockKernel(const ir::Program* lowered) : program(lowered), sizes{8, 4} {
    if (program == nullptr) return;
    sizes.assign(program->buffer_count(), 8);
    for (const ir::ScalarParameter& scalar : program->scalars) sizes.push_back(size_of(scalar.dtype));
  }
  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override {
    return {sizes.data(), static_cast<std::uint32_t>(sizes.size())};
  }
  Status slots(std::int32_t threads, std::int64_t& count) noexcept override {
    return call("slots", [&] { count = 4096 / threads; });
  }

  const ir::Program* program;
  std::vector<std::uint32_t> sizes;
};

struct MockFence final : Tracked<plugin::Fence> {
  MockFence(std::shared_ptr<Stream> on, const std::int64_t& clock)
      : stream(std::move(on)), position(stream->add({[time = time, &clock] { *time = clock; }})) {}
  Status poll(bool& reached) noexcept override {
    return call("poll", [&] { reached = stream->done >= position; });
  }
  Status wait() noexcept override {
    return call("wait", [&] { stream->run_through(position); });
  }

  std::shared_ptr<std::int64_t> time = std::make_shared<std::int64_t>(-1);
  std::shared_ptr<Stream> stream;
  std::uint64_t position;
};

struct MockQueue final : Tracked<plugin::CopyQueue> {
  explicit MockQueue(std::int64_t& devices_clock) : clock(devices_clock) {}
  // A lost device leaves work that never runs, in which two streams may hold each other.
  ~MockQueue() override {
    for (Work& work : stream->pending) work.run = [] {};
  }
  Status upload(const Region& to, const std::byte* from) noexcept override {
    return call("upload", [&] {
      Work work = {{}, {MockPinned::token_at(from, to.bytes)}};
      work.run = [target = use(to, work), from] { std::memcpy(target.data, from, target.bytes); };
      stream->add(std::move(work));
    });
  }
  Status download(const Region& from, std::byte* to) noexcept override {
    return call("download", [&] {
      Work work = {{}, {MockPinned::token_at(to, from.bytes)}};
      work.run = [source = use(from, work), to] { std::memcpy(to, source.data, source.bytes); };
      stream->add(std::move(work));
    });
  }
  Status wait_for(plugin::Fence& fence) noexcept override {
    const auto& awaited = static_cast<MockFence&>(fence);
    return call("wait_for",
                [&] { stream->add({[other = awaited.stream, at = awaited.position] { other->run_through(at); }}); });
  }
  Status signal(plugin::Fence*& fence) noexcept override {
    return call("signal", [&] { fence = make<MockFence>(stream, clock); });
  }

  std::shared_ptr<Stream> stream = std::make_shared<Stream>();
  std::int64_t& clock;
};

Work work_of(const plugin::Launch& launch, std::int64_t& clock) {
  const auto& kernel = *static_cast<MockKernel*>(launch.kernel);
  EXPECT_GT(launch.grid.blocks(), 0);
  mock().early_starts.push_back(launch.may_start_early);
  Work work = {{}, {kernel.token}};
  std::vector<plugin::HostRegion> buffers;
  std::vector<std::uint64_t> scalars(launch.scalars.begin(), launch.scalars.end());
  for (const Region& region : launch.buffers) buffers.push_back(use(region, work));
  for (std::size_t at = 0; launch.raw_arguments != nullptr && at < kernel.sizes.size(); ++at) {
    std::uint64_t value = 0;
    std::memcpy(&value, launch.raw_arguments[at], kernel.sizes[at]);
    if (at < (kernel.program != nullptr ? kernel.program->buffer_count() : 1)) {
      buffers.push_back({reinterpret_cast<std::byte*>(value), INT32_MAX});
    } else {
      scalars.push_back(value);
    }
  }
  work.run = [buffers, scalars, &clock, program = kernel.program, blocks = launch.grid.blocks()] {
    clock += blocks * nanoseconds_per_block;
    if (program == nullptr) {
      *reinterpret_cast<std::uint32_t*>(buffers[0].data) += scalars[0];
    } else if (program->name != std::string_view("occupy")) {  // It would only spend real time.
      const Status status = host->interpret({.blocks = blocks,
                                             .program = program,
                                             .buffers = {buffers.data(), static_cast<std::uint32_t>(buffers.size())},
                                             .scalars = {scalars.data(), static_cast<std::uint32_t>(scalars.size())}});
      EXPECT_TRUE(status.ok()) << status.failure->message;
    }
  };
  return work;
}

Work work_of(const plugin::VendorProduct& product) {
  Work work;
  const auto floats = [&](const Region& region) { return reinterpret_cast<float*>(use(region, work).data); };
  work.run = [p = product, c = floats(product.c), a = floats(product.a), b = floats(product.b)] {
    for (std::int64_t at = 0; at < p.m * p.n; ++at) {
      const std::int64_t row = at / p.n, column = at % p.n;
      c[at] = 0;
      for (std::int64_t k = 0; k < p.k; ++k)
        c[at] +=
            a[p.transpose_a ? k * p.m + row : row * p.k + k] * b[p.transpose_b ? column * p.k + k : k * p.n + column];
    }
  };
  return work;
}

struct MockGraph final : Tracked<plugin::Recording> {
  explicit MockGraph(MockQueue* const& on) : selected(on) {}
  Status replay() noexcept override {
    return call("replay", [&] {
      selected->stream->add({[this] { std::ranges::for_each(steps, [](const Work& step) { step.run(); }); }, {token}});
    });
  }

  MockQueue* const& selected;
  std::vector<Work> steps;
};

/// Of the commands that may run, the newest goes first, so that a missing edge shows.
std::vector<std::uint32_t> running_order(ir::Table<plugin::Command> commands) {
  std::vector<std::uint32_t> order;
  std::vector<bool> is_done(commands.size());
  const auto may_run = [&](std::uint32_t at) {
    if (commands[at].after == nullptr) return at == 0 || is_done[at - 1];
    return std::ranges::all_of(*commands[at].after, [&](std::uint32_t earlier) { return is_done[earlier]; });
  };
  const bool has_branches = std::ranges::any_of(commands, [](const auto& step) { return step.after != nullptr; });
  while (order.size() < commands.size()) {
    auto next = static_cast<std::uint32_t>(has_branches ? commands.size() - 1 : order.size());
    while (is_done[next] || !may_run(next)) --next;
    is_done[next] = true;
    order.push_back(next);
  }
  return order;
}

class MockDevice final : public Tracked<plugin::Device>,
                         public plugin::Compiler,
                         public plugin::Transfers,
                         public plugin::Mapping,
                         public plugin::VendorBlas,
                         public plugin::Graphs,
                         public plugin::Timers,
                         public plugin::Interop,
                         public plugin::TensorMaps,
                         public plugin::Queues {
 public:
  Status memory(std::int64_t& free, std::int64_t& total) noexcept override {
    return call("memory", [&] {
      total = mock().total_bytes,
      free = std::max<std::int64_t>(0, total - mock().allocated_bytes - mock().page_cache_bytes);
    });
  }
  Status allocate(std::int64_t bytes, plugin::Buffer*& buffer) noexcept override {
    return call("allocate", [&]() -> Status {
      EXPECT_TRUE(bytes > 0 && bytes % 256 == 0 && bytes <= mock().max_buffer_bytes) << bytes;
      if (bytes > mock().total_bytes - mock().allocated_bytes) return fail(FailureKind::memory, "out of memory");
      buffer = make<MockBuffer>(bytes, mock().allocated_bytes);
      return {};
    });
  }
  Status compile(plugin::Bytes source, plugin::Sink& image) noexcept override {
    return call("compile", [&]() -> Status {
      if (source.view().find(broken_name) != std::string_view::npos)
        return fail(FailureKind::compile, "line 1: no such instruction\nline 2: giving up");
      image.append(source.data, source.size);
      return {};
    });
  }
  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    return call("load", [&] {
      EXPECT_EQ(image.image.view(), image.program != nullptr ? ir::listing(*image.program) : raw_add_source);
      kernel = make<MockKernel>(image.program);
    });
  }

  Status write(const Region& to, const std::byte* from) noexcept override {
    return call("write", [&] {
      Work work;
      work.run = [target = use(to, work), copy = std::vector(from, from + to.bytes)] {
        std::ranges::copy(copy, target.data);
      };
      selected_->stream->add(std::move(work));
    });
  }
  Status read(const Region& from, std::byte* to) noexcept override {
    return call("read", [&] {
      Work work;
      work.run = [source = use(from, work), to] { std::memcpy(to, source.data, source.bytes); };
      selected_->stream->run_through(selected_->stream->add(std::move(work)));
    });
  }
  Status launch(const plugin::Launch& launch) noexcept override {
    return call("launch", [&] { selected_->stream->add(work_of(launch, clock_)); });
  }
  Status signal(plugin::Fence*& fence) noexcept override { return selected_->signal(fence); }

  plugin::Extension* query(const char* wanted) noexcept override {
    if (mock().lacks.contains(wanted)) return nullptr;
    return first_named<Compiler, Transfers, Mapping, VendorBlas, Graphs, Timers, Interop, TensorMaps, Queues>(wanted);
  }

  Status allocate_pinned(std::int64_t bytes, plugin::PinnedMemory*& memory) noexcept override {
    return call("allocate_pinned", [&] { memory = make<MockPinned>(bytes); });
  }
  plugin::CopyQueue& main_queue() noexcept override { return queue_; }
  Status create_queue(plugin::CopyQueue*& queue) noexcept override {
    return call("create_queue", [&] { queue = make<MockQueue>(clock_); });
  }
  Status create(plugin::CopyQueue*& queue) noexcept override { return create_queue(queue); }
  void select(plugin::CopyQueue& queue) noexcept override { selected_ = &static_cast<MockQueue&>(queue); }
  std::byte* host_address(plugin::Buffer& buffer) noexcept override {
    return static_cast<MockBuffer&>(buffer).span.data();
  }

  Status prepare() noexcept override {
    return call("prepare", [] {});
  }
  Status multiply(const plugin::VendorProduct& product) noexcept override {
    return call("multiply", [&] { selected_->stream->add(work_of(product)); });
  }
  Status record(ir::Table<plugin::Command> commands, plugin::Recording*& recording) noexcept override {
    return call("record", [&] {
      auto* const graph = make<MockGraph>(selected_);
      mock().graph_order = running_order(commands);
      for (const std::uint32_t at : mock().graph_order) {
        const plugin::Command& step = commands[at];
        graph->steps.push_back(step.launch() != nullptr ? work_of(*step.launch(), clock_) : work_of(*step.product()));
      }
      recording = graph;
    });
  }

  Status stamp(plugin::Fence*& fence) noexcept override { return selected_->signal(fence); }
  Status elapsed(plugin::Fence& start, plugin::Fence& end, std::int64_t& nanoseconds) noexcept override {
    return call("elapsed", [&] {
      EXPECT_GE(*static_cast<MockFence&>(end).time, 0) << "the stamp has not been reached";
      nanoseconds = *static_cast<MockFence&>(end).time - *static_cast<MockFence&>(start).time;
    });
  }

  Status enter() noexcept override {
    return call("enter", [] {});
  }
  [[nodiscard]] std::uint64_t stream() const noexcept override { return 42; }
  Status wrap(std::uint64_t address, std::int64_t bytes, plugin::Buffer*& buffer) noexcept override {
    return call("wrap", [&] { buffer = make<MockBuffer>(reinterpret_cast<std::byte*>(address), bytes, nullptr); });
  }
  Status encode(const plugin::TensorMapRequest& request, plugin::Sink& map) noexcept override {
    const std::int64_t fields[] = {request.row_bytes, request.rows, request.pitch};
    return call("encode", [&] { map.append(reinterpret_cast<const char*>(fields), sizeof fields); });
  }

 private:
  template <class... Extensions>
  plugin::Extension* first_named(std::string_view wanted) {
    plugin::Extension* found = nullptr;
    ((found = wanted == Extensions::name ? static_cast<Extensions*>(this) : found), ...);
    return found;
  }

  std::int64_t clock_ = 0;
  MockQueue queue_{clock_};
  MockQueue* selected_ = &queue_;
};

class MockPlugin final : public plugin::Plugin {
 public:
  Status describe(const char* arch, ir::TargetInfo& target) noexcept override {
    if (*arch != '\0' && arch != std::string_view("m1")) return fail(FailureKind::unavailable, "it knows only m1");
    plugin::set_text(target.arch, "m1");
    target.ops = target.ops.with({ir::Op::await_grid});
    target.max_threads = 128;
    target.max_buffer_bytes = mock().max_buffer_bytes;
    target.l2_bytes = mock().l2_bytes;
    target.has_addresses = mock().has_addresses;
    target.splits_allocations = mock().splits_allocations;
    return {};
  }
  Status print(const ir::Program& program, const ir::TargetInfo&, plugin::Sink& source) noexcept override {
    const std::string text = ir::listing(program);
    source.append(text.data(), text.size());
    return {};
  }
  [[nodiscard]] const char* source_extension() const noexcept override { return "mock"; }

  Status count_devices(const plugin::Settings&, std::int32_t& count) noexcept override {
    return call("count_devices", [&]() -> Status {
      count = mock().devices;
      return count > 0 ? Status() : fail(FailureKind::unavailable, "the mock has no driver. Install one");
    });
  }
  Status open(const plugin::OpenRequest& request, plugin::DeviceInfo& info, ir::TargetInfo& target,
              plugin::Device*& device) noexcept override {
    return call("open", [&] {
      const char* const library = request.settings->get("library");
      mock().library_setting = library != nullptr ? library : "";
      info.device_class = mock().device_class;
      info.reserve_bytes = mock().reserve_bytes;
      plugin::set_text(info.name, "Mock/One");
      plugin::set_text(info.compiler, mock().compiler);
      device = make<MockDevice>();
      return describe("", target);
    });
  }
  plugin::Extension* query(const char*) noexcept override { return nullptr; }
};

}  // namespace

extern "C" plugin::Plugin* giz_start_mock(const plugin::Host& lent) noexcept {
  static MockPlugin plugin;
  host = &lent;
  return &plugin;
}

}  // namespace giz::test
