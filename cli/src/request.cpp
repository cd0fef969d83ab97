// Parsing the command line.
#include "cli/src/request.hpp"

#include <algorithm>
#include <boost/program_options.hpp>
#include <sstream>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/path_named.hpp"
#include "core/src/settings/values.hpp"

namespace giz::cli {
namespace {

namespace po = boost::program_options;
using conformance::Level;
using What = decltype(Request::what);

constexpr unsigned help_width = 100;

auto* text(const char* placeholder) { return po::value<std::string>()->value_name(placeholder); }
auto* texts(const char* placeholder) { return po::value<std::vector<std::string>>()->value_name(placeholder); }

/// The options of one command, as they were given.
class Given {
 public:
  explicit Given(po::variables_map values) : values_(std::move(values)) {}
  [[nodiscard]] bool has(const char* option) const { return values_.count(option) != 0; }
  [[nodiscard]] std::optional<std::string> operator[](const char* option) const {
    return has(option) ? std::optional(values_[option].as<std::string>()) : std::nullopt;
  }
  [[nodiscard]] std::vector<std::string> all(const char* option) const {
    return has(option) ? values_[option].as<std::vector<std::string>>() : std::vector<std::string>();
  }

 private:
  po::variables_map values_;
};

/// A command's words that are no options go by this name.
constexpr char operand[] = "operand";
enum class Operands { none, one, many };

struct Command {
  std::string_view name, synopsis, summary;
  Operands operands;
  void (*declare)(po::options_description_easy_init add);
  What (*read)(const Given& given);
};

void declare_nothing(po::options_description_easy_init) {}

void declare_bench(po::options_description_easy_init add) {
  add("device", text("D"), "such as cpu, cuda:1 or check:sm_90; else GIZLANG_DEVICE; else the best");
  add("filter", texts("TEXT"), "only the cases whose names hold TEXT; give it again for more");
  add("list", "name the cases, and run none");
  add("verbose", "name each case as it starts");
}

void declare_check(po::options_description_easy_init add) {
  add("level", text("LEVEL"), "quick, the default, or full");
  declare_bench(add);
}

void declare_emit(po::options_description_easy_init add) {
  add("target", text("T"), "such as cpu or cuda:sm_90; it needs no driver");
  add("list", "name the kernels");
  add("all", "write each kernel to a file");
  add("out", text("DIR"), "the folder for --all");
  add("filter", texts("TEXT"), "only the kernels of the cases whose names hold TEXT; give it again for more");
}

void declare_bundle(po::options_description_easy_init add) {
  add("out", text("FILE"), "the bundle; a program finds the one that has its file's name and .gizbundle");
  add("target", texts("T"), "such as cpu:avx2 or cuda:sm_90; give it again for more");
  add("dtype", texts("D"), "take the library's common kernels for that dtype; give it again for more");
  add("add", texts("FILE"), "take all of that bundle; give it again for more");
  add("cores", texts("N"),
      "also serve so many cores or compute units; for processors the default is 2, 4, 8, 16, 32, 64");
  add("dry", "run no kernel for a machine that is absent, which is quick, and gives the program wrong results");
}

void declare_report(po::options_description_easy_init add) {
  add("out", text("FILE"), "in place of gizgpu-report.json");
  add("device", text("D"), "the one to check and time; else GIZLANG_DEVICE; else the best");
  add("level", text("LEVEL"), "quick, the default, or full");
  add("filter", texts("TEXT"), "check only the cases whose names hold TEXT; give it again for more");
  add("no-bench", "leave the benchmark out");
}

What read_cases(const Given& given, Level level) {
  return CasesRequest{given["device"], level, given.all("filter"), given.has("list"), given.has("verbose")};
}

Level level_in(const Given& given) {
  const std::string level = given["level"].value_or("quick");
  if (level != "quick" && level != "full") throw po::error(formatted("--level is '{}', not quick or full", level));
  return level == "full" ? Level::full : Level::quick;
}

What read_check(const Given& given) { return read_cases(given, level_in(given)); }

What read_emit(const Given& given) {
  if (!given.has("target")) throw po::error("--target is missing");
  if (int{given.has("list")} + int{given.has(operand)} + int{given.has("all")} != 1)
    throw po::error("give one of --list, a kernel's name and --all");
  if (given.has("all") != given.has("out")) throw po::error("--all and --out go together");
  if (given["out"] == "") throw po::error("--out is empty");
  EmitRequest request = {*given["target"], given.all("filter"), given[operand], std::nullopt};
  if (given.has("out")) request.folder = path_named(*given["out"]);
  return request;
}

What read_cache(const Given& given) {
  if (given[operand] != "info" && given[operand] != "clear") throw po::error("give info or clear");
  return CacheRequest{given[operand] == "clear"};
}

DType dtype_named(const std::string& name) {
  const auto* const row = std::ranges::find(dtype_table, name, &DTypeTraits::name);
  if (row == std::end(dtype_table)) throw po::error(formatted("--dtype is '{}', not one such as f32 or bf16", name));
  return static_cast<DType>(row - dtype_table);
}

int core_count(const std::string& word) {
  constexpr int most = 4096;
  const std::int64_t count = core::parse_integer(word).value_or(0);
  if (count < 1 || count > most) throw po::error(formatted("--cores is '{}', not from 1 to {}", word, most));
  return static_cast<int>(count);
}

What read_bundle(const Given& given) {
  if (given["out"].value_or("").empty()) throw po::error("--out is missing");
  const bool collects = given.has("dtype") || given.has(operand);
  if (!collects && (given.has("target") || !given.has("add"))) throw po::error("give a program or a --dtype");
  if (collects && !given.has("target")) throw po::error("--target is missing");
  BundleRequest request = {path_named(*given["out"]), given.all("target"), {}, {}, {},
                           given.all(operand),        given.has("dry")};
  for (const std::string& count : given.all("cores")) request.cores.push_back(core_count(count));
  for (const std::string& file : given.all("add")) request.added.push_back(path_named(file));
  for (const std::string& name : given.all("dtype")) request.dtypes.push_back(dtype_named(name));
  return request;
}

What read_report(const Given& given) {
  if (given["out"] == "") throw po::error("--out is empty");
  return ReportRequest{path_named(given["out"].value_or("gizgpu-report.json")), given["device"], level_in(given),
                       given.all("filter"), !given.has("no-bench")};
}

constexpr Command commands[] = {
    {"devices", "", "List each plugin's devices, or why it has none.", Operands::none, declare_nothing,
     [](const Given&) -> What { return DevicesRequest{}; }},
    {"check", " [--device D] [--level quick|full] [--filter TEXT]", "Run the conformance cases on one device.",
     Operands::none, declare_check, read_check},
    {"emit", " --target T (--list | NAME | --all --out DIR)", "Print the source of the kernels that check builds.",
     Operands::one, declare_emit, read_emit},
    {"bench", " [--device D] [--filter TEXT]", "Time a device beside its peers and its own limit.", Operands::none,
     declare_bench, [](const Given& given) { return read_cases(given, Level::bench); }},
    {"cache", " (info | clear)", "Show or remove the cached kernels and tunings.", Operands::one, declare_nothing,
     read_cache},
    {"bundle", " --out FILE --target T [--dtype D] [-- PROGRAM ARGS...]",
     "Collect compiled kernels and their tunings in one file to ship.", Operands::many, declare_bundle, read_bundle},
    {"report", " [--out FILE] [--device D]", "Write the devices, the cases' results and some timings to a file.",
     Operands::none, declare_report, read_report},
};

std::string overview() {
  std::string help = "Usage: gizgpu COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands) append_formatted(help, "  {:<9}{}\n", command.name, command.summary);
  return help + "\nEach takes --help and --json, and exits with 0 on success, 1 on failure and 2 on wrong usage.\n" +
         "gizgpu --version prints the version.\n";
}

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }
bool may_precede_command(const std::string& word) {
  return asks_for_help(word) || word == "--json" || word == "--version";
}

Request parse_command(const Command& command, const std::vector<std::string>& words) {
  po::options_description shown("Options", help_width), all;
  command.declare(shown.add_options());
  shown.add_options()("json", "print one JSON object")("help,h", "print this text");
  if (std::ranges::any_of(words.begin(), std::ranges::find(words, "--"), asks_for_help)) {
    std::ostringstream options;
    options << shown;
    return {HelpRequest{
        formatted("Usage: gizgpu {}{}\n\n{}\n\n{}", command.name, command.synopsis, command.summary, options.str())}};
  }
  all.add(shown);
  po::positional_options_description positional;
  if (command.operands == Operands::one) {
    all.add_options()(operand, text(""));
    positional.add(operand, 1);
  } else if (command.operands == Operands::many) {
    all.add_options()(operand, texts(""));
    positional.add(operand, -1);
  }
  // An abbreviation that works today would break when an option is added.
  constexpr int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  const po::parsed_options parsed =
      po::command_line_parser(words).options(all).positional(positional).style(style).run();
  for (const po::option& option : parsed.options)
    if (option.string_key == operand && option.position_key < 0) throw po::unknown_option("--operand");
  po::variables_map values;
  po::store(parsed, values);
  const Given given(std::move(values));
  return {command.read(given), given.has("json") ? Format::json : Format::text};
}

Request parse_without_command(const std::vector<std::string>& words) {
  if (std::ranges::any_of(words, asks_for_help)) return {HelpRequest{overview()}};
  if (std::ranges::count(words, "--version") == 0) throw_usage("a command is missing. See gizgpu --help");
  return {VersionRequest{GIZGPU_VERSION}, std::ranges::count(words, "--json") > 0 ? Format::json : Format::text};
}

}  // namespace

Request parse_request(std::vector<std::string> words) {
  if (!words.empty() && words.front() == "help") words.front() = "--help";
  const auto named = std::ranges::find_if_not(words, may_precede_command);
  if (named == words.end()) return parse_without_command(words);
  const std::string name = std::move(*named);
  words.erase(named);
  for (const Command& command : commands) {
    if (command.name != name) continue;
    try {
      return parse_command(command, words);
    } catch (const po::error& error) {
      throw_usage("{0}: {1}. See gizgpu {0} --help", command.name, error.what());
    }
  }
  throw_usage("'{}' is no command. See gizgpu --help", name);
}

}  // namespace giz::cli
