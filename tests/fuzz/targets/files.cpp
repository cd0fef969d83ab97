// The files that gizgpu reads.
#include <giz/array/files.hpp>
#include <giz/array/gguf.hpp>

#include <algorithm>
#include <cstdlib>

#include "core/src/bundle/bundle_file.hpp"
#include "core/src/kernels/disk_cache.hpp"
#include "core/src/system/files.hpp"
#include "core/src/tuning/tunings_file.hpp"
#include "tensor/src/files/safetensors_format.hpp"
#include "tests/fuzz/targets/targets.hpp"
#include "tests/support/gguf_bytes.hpp"
#include "tests/support/temporary_folder.hpp"

namespace giz::fuzz {
namespace {

namespace fs = std::filesystem;

const fs::path& folder() {
  static const test::TemporaryFolder scratch;
  return scratch.path();
}

fs::path saved(std::string_view contents, const fs::path& file = folder() / "input") {
  core::replace_file(file, contents);
  return file;
}

std::string contents_of(const fs::path& file) { return core::read_file(file, INT32_MAX).value(); }

/// The only refusal is a `file` error that names the file.
Verdict reading(const fs::path& file, const std::function<void()>& read) {
  try {
    read();
    return Verdict::accepted;
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::file || !std::string_view(error.what()).starts_with(file.native())) throw;
    return Verdict::refused;
  }
}

bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

Tensor sample(DType dtype) { return Tensor::from({1, 0, 3, 4, 5, 6}).reshape({2, 3}).cast(dtype); }

Target npy() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input), copy = folder() / "copy";
    return reading(file, [&] {
      const Tensor tensor = load_npy(file);
      save_npy(copy, tensor);
      require(same(tensor, load_npy(copy)), "an array survives being saved again");
    });
  };
  Target target = {"npy", run, {}};
  for (const DType dtype : {DType::boolean, DType::f16, DType::i64}) {
    save_npy(folder() / "seed", sample(dtype));
    target.seeds.push_back(contents_of(folder() / "seed"));
  }
  std::string turned = target.seeds.back();
  turned.replace(turned.find("False"), 5, "True ").replace(turned.find('<'), 1, ">");
  target.seeds.push_back(turned);
  return target;
}

Target npz() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input);
    return reading(file, [&] {
      for (const auto& entry : load_npz(file)) require(entry.second.has_value(), "each array of an archive is whole");
    });
  };
  Target target = {"npz", run, {}};
  for (const bool compressed : {false, true}) {
    save_npz(folder() / "seed", {{"a", sample(DType::f16)}, {"b", sample(DType::i64)}}, {.compressed = compressed});
    target.seeds.push_back(contents_of(folder() / "seed"));
  }
  return target;
}

Target safetensors() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input), copy = folder() / "copy";
    return reading(file, [&] {
      const SafeTensors stored(file);
      std::map<std::string, Tensor> tensors;
      for (const std::string& name : stored.names()) tensors[name] = stored.tensor(name);
      save_safetensors(copy, tensors);
      const SafeTensors again(copy);
      for (const auto& [name, tensor] : tensors)
        require(same(tensor, again.tensor(name)), "a tensor survives being saved again");
    });
  };
  save_safetensors(folder() / "seed", {{"a", sample(DType::bf16)}, {"b.é", sample(DType::boolean)}});
  return {"safetensors", run, {contents_of(folder() / "seed")}};
}

Target shard_index() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input);
    return reading(file, [&] {
      for (const auto& [name, shard] : tensor::read_safetensors_index(tensor::InputFile(file))) {
        // The system stops reading a path at its first zero byte.
        const fs::path opened = fs::path(shard.c_str()).lexically_normal();
        require(opened.native().starts_with(folder().native() + '/'), "a shard lies in the index's folder");
      }
    });
  };
  return {"shard_index", run, {R"({"metadata": {"size": 1}, "weight_map": {"a": "1.bin", "b": "x/../\u0032.bin"}})"}};
}

Target gguf() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input);
    return reading(file, [&] {
      const Gguf stored(file);
      std::size_t bytes = 0;
      for (const std::string& name : stored.names())
        if (!stored.info(name).is_quantized) bytes += stored.tensor(name).bytes().size();
      require(bytes <= input.size(), "the tensors lie in the file, and apart");
    });
  };
  using namespace test::gguf;
  const std::string strings = word32(string_type) + word64(2) + text("a") + text("bc");
  const std::string seed = file(
      {key("general.alignment", u32_type, word32(32)), key("split.count", u32_type, word32(1)),
       key("nested", array_type, word32(array_type) + word64(2) + strings + word32(u32_type) + word64(1) + word32(7))},
      {record("f32", {2, 3}, 0), record("q4_0", {32, 1}, 2, 32)}, std::string(50, 'x'));
  return {"gguf", run, {seed}};
}

core::TuningsFile read_tunings(const fs::path& path) {
  core::TuningsFile file(path);
  file.read();
  return file;
}

Target tunings() {
  using State = core::TuningsFile::State;
  const auto run = [](std::string_view input) {
    core::TuningsFile file = read_tunings(saved(input));
    const State state = file.state();
    require((state == State::sound) == file.problem().empty(), "a file that is not sound says why");
    core::Winners added = core::from_lines(input).winners, merged = file.winners();
    for (const core::Winners& winners : {merged, added})
      require(core::from_lines(core::to_lines(winners)).winners == winners, "winners survive being printed as lines");
    if (state == State::unreadable) return Verdict::refused;

    added["new"] = 7;
    for (const auto& [key, choice] : added) merged[key] = choice;
    file.add("model", added);
    const core::TuningsFile again = read_tunings(file.path());
    require(again.state() == State::sound && again.winners() == merged, "old and new winners survive being saved");
    for (const fs::path& copy : core::list_tunings_copies(folder())) fs::remove(copy);
    return state == State::sound ? Verdict::accepted : Verdict::refused;
  };
  core::TuningsFile seed(folder() / "seed.tunings.yaml");
  seed.add("model", {{"scale 4096", 256}, {" \"é\n", -1}, {"\xFF", 0}, {std::string(170, 'k'), 1}});
  return {"tunings", run, {contents_of(seed.path()), "Format: 1\r\ntunings: {a: 1, 'b c': 2}\r\n# 3 d\r\n"}};
}

Target settings() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input);
    setenv("GIZLANG_CONFIG", file.c_str(), 1);
    const Verdict verdict = reading(file, [] {
      const core::Settings read({});
      require(std::ranges::all_of(read.plugin_path, &fs::path::is_absolute), "paths are absolute");
      require(read.memory_limit.of(1000) >= -1 && read.cache_limit >= -1, "a limit is a size, or none");
    });
    unsetenv("GIZLANG_CONFIG");
    return verdict;
  };
  return {"settings",
          run,
          {"device: cuda:1\nmemory_limit: 80%\ncache_limit: 1.5 GB\nplugin_path: [a, ~/b c]  # d\n",
           "\xEF\xBB\xBFTune: &a 'Off'\r\npool: *a\r\ncache: \"x/../y\"\r\ncuda.library:\r\n  - z\r\n"}};
}

Target cache_entry() {
  static const std::string digest = core::digest_of({"kernel"}), image = "an\nimage";
  const auto cache = std::make_shared<core::DiskCache>(core::Settings({.cache = folder() / "cache"}));
  cache->store(digest, image);
  const fs::path file = core::list_cached_files(folder() / "cache").at(0).path;
  const std::string entry = contents_of(file), header = entry.substr(0, entry.size() - image.size());
  const auto run = [cache, file, header](std::string_view input) {
    saved(input, file);
    const std::optional<std::string> found = cache->load(digest);
    if (!found) return Verdict::refused;
    require(input.starts_with(header) == (*found == image), "a header vouches for one image");
    // libFuzzer learns checksums from the comparisons that it sees, and so makes sound entries of other images.
    cache->store(digest, *found);
    require(contents_of(file) == input, "a hit is the very entry that storing its image writes");
    return Verdict::accepted;
  };
  return {"cache_entry", run, {entry}};
}

/// An input that has no header of its own gets a sound one, or else none would pass the checksum.
Target bundle() {
  const auto run = [](std::string_view input) {
    const fs::path file = saved(input.starts_with('g') ? std::string(input) : core::with_bundle_header(input));
    return reading(file, [&] {
      const core::Bundle read = core::read_bundle(file);
      for (const auto& target : read)
        for (const auto& entry : target.second.machines)
          require(entry.first.compute_units > 0 && entry.first.l2_bytes >= 0, "a machine can be scheduled for");
      require(core::read_bundle(saved(core::encoded(read))) == read, "a bundle survives being saved again");
    });
  };
  const std::string whole = core::encoded(
      {{"cpu:avx2", {{{"name", "an\n3:image"}}, {{{"model", 8, 32768, 0, true}, {{"key", -1}, {"", 64}}}}}},
       {"cuda:sm_90", {{}, {{{"", 132}, {}}}}}});
  return {"bundle", run, {whole, whole.substr(whole.find('\n') + 1)}};
}

}  // namespace

std::vector<Target> file_targets() {
  return {npy(), npz(), safetensors(), shard_index(), gguf(), tunings(), settings(), cache_entry(), bundle()};
}

}  // namespace giz::fuzz
