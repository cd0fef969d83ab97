// A bundle is the line "gizgpu bundle VERSION CHECKSUM", and then records of fields, each "LENGTH:BYTES":
//
//   target NAME
//   image NAME BYTES                         of the last target
//   machine MODEL UNITS L1 L2 IS_MEASURED    of the last target
//   winner KEY CHOICE                        of the last machine
#include "core/src/bundle/bundle_file.hpp"

#include <giz/version.hpp>

#include "codegen/src/support/fail.hpp"
#include "core/src/cache/digest.hpp"
#include "core/src/settings/values.hpp"
#include "core/src/system/files.hpp"

namespace giz::core {
namespace {

constexpr std::int64_t most_bundle_bytes = 1 << 30, most_units = 1 << 16, most_cache_bytes = std::int64_t{1} << 40;

void append_record(std::string& out, std::initializer_list<std::string_view> fields) {
  for (const std::string_view field : fields) out.append(std::to_string(field.size())).append(":").append(field);
}

class BundleReader {
 public:
  BundleReader(const fs::path& file, std::string_view bytes) : file_(file), rest_(bytes) {}

  [[nodiscard]] Bundle read() {
    check_header();
    Bundle bundle;
    BundledTarget* target = nullptr;
    Winners* winners = nullptr;
    while (!rest_.empty()) {
      const std::string kind = field();
      if (kind == "target") {
        target = &bundle[field()];
        winners = nullptr;
      } else if (kind == "image" && target != nullptr) {
        std::string& image = target->images[field()];
        image = field();
      } else if (kind == "machine" && target != nullptr) {
        winners = &target->machines[Machine{field(), number(1, most_units), number(0, most_cache_bytes),
                                            number(0, most_cache_bytes), number(0, 1) == 1}];
      } else if (kind == "winner" && winners != nullptr) {
        std::int64_t& choice = (*winners)[field()];
        choice = number(INT64_MIN, INT64_MAX);
      } else {
        refuse("is damaged: a record is unknown or out of place");
      }
    }
    return bundle;
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw_error(GpuError::Kind::file, "{} {}", file_.string(), problem);
  }

  void check_header() {
    constexpr std::size_t longest_header = 128;
    if (!rest_.starts_with(bundle_magic)) refuse("is no bundle, or is damaged");
    const std::size_t end = rest_.substr(0, longest_header).find('\n');
    const std::vector<std::string> words = split(rest_.substr(0, end == rest_.npos ? 0 : end), ' ');
    if (words.size() < 4) refuse("is damaged: its first line is cut off");
    const std::string& version = words[2];
    if (version.find_first_not_of("0123456789.") != version.npos) refuse("is damaged: it names no version");
    if (version != library_version)
      refuse(formatted("is outdated: gizgpu {} made it, and this is {}", version, library_version));
    rest_.remove_prefix(end + 1);
    if (words[3] != digest_of({rest_})) refuse("is damaged: its checksum is wrong");
  }

  [[nodiscard]] std::int64_t checked(std::string_view digits, std::int64_t least, std::int64_t most) const {
    const std::optional<std::int64_t> value = parse_integer(digits);
    if (!value || *value < least || *value > most) refuse("is damaged: a number is out of range");
    return *value;
  }

  [[nodiscard]] std::string field() {
    const std::size_t colon = rest_.find(':');
    if (colon == rest_.npos) refuse("is damaged: a record is cut off");
    const std::string_view digits = rest_.substr(0, colon);
    rest_.remove_prefix(colon + 1);
    std::string bytes(rest_.substr(0, static_cast<std::size_t>(checked(digits, 0, std::ssize(rest_)))));
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  [[nodiscard]] std::int64_t number(std::int64_t least, std::int64_t most) { return checked(field(), least, most); }

  const fs::path& file_;
  std::string_view rest_;
};

}  // namespace

std::string image_name(std::string_view source) { return digest_of({source}); }

void merge(Bundle& bundle, Bundle more) {
  for (auto& [name, added] : more) {
    BundledTarget& target = bundle[name];
    for (auto& [image, bytes] : added.images) target.images[image] = std::move(bytes);
    for (const auto& [machine, winners] : added.machines) {
      Winners& known = target.machines[machine];
      for (const auto& [key, choice] : winners) known[key] = choice;
    }
  }
}

std::string encoded(const Bundle& bundle) {
  using std::to_string;
  std::string records;
  for (const auto& [name, target] : bundle) {
    append_record(records, {"target", name});
    for (const auto& [image, bytes] : target.images) append_record(records, {"image", image, bytes});
    for (const auto& [machine, winners] : target.machines) {
      append_record(records, {"machine", machine.model, to_string(machine.compute_units), to_string(machine.l1_bytes),
                              to_string(machine.l2_bytes), machine.is_measured ? "1" : "0"});
      for (const auto& [key, choice] : winners) append_record(records, {"winner", key, to_string(choice)});
    }
  }
  return with_bundle_header(records);
}

std::string with_bundle_header(std::string_view records) {
  std::string bytes = formatted("{}{} {}\n", bundle_magic, library_version, digest_of({records})).append(records);
  if (std::ssize(bytes) > most_bundle_bytes)
    throw_error(GpuError::Kind::file, "the bundle would have {} bytes, and the limit is {}", bytes.size(),
                most_bundle_bytes);
  return bytes;
}

Bundle read_bundle(const fs::path& file) {
  const std::optional<std::string> bytes = read_file(file, most_bundle_bytes);
  if (!bytes) throw_error(GpuError::Kind::file, "{} does not exist", file.string());
  return BundleReader(file, *bytes).read();
}

}  // namespace giz::core
