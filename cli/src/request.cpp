// Parsing the command line.
#include "cli/src/request.hpp"

#include <algorithm>
#include <boost/program_options.hpp>
#include <sstream>

#include "codegen/src/support/fail.hpp"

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

/// A command's one word that is no option goes by this name.
constexpr char operand[] = "operand";

struct Command {
  std::string_view name, synopsis, summary;
  bool takes_operand;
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

What read_cases(const Given& given, Level level) {
  return CasesRequest{given["device"], level, given.all("filter"), given.has("list"), given.has("verbose")};
}

What read_check(const Given& given) {
  const std::string level = given["level"].value_or("quick");
  if (level != "quick" && level != "full") throw po::error(formatted("--level is '{}', not quick or full", level));
  return read_cases(given, level == "full" ? Level::full : Level::quick);
}

What read_emit(const Given& given) {
  if (!given.has("target")) throw po::error("--target is missing");
  if (int{given.has("list")} + int{given.has(operand)} + int{given.has("all")} != 1)
    throw po::error("give one of --list, a kernel's name and --all");
  if (given.has("all") != given.has("out")) throw po::error("--all and --out go together");
  if (given["out"] == "") throw po::error("--out is empty");
  return EmitRequest{*given["target"], given.all("filter"), given[operand], given["out"]};
}

What read_cache(const Given& given) {
  if (given[operand] != "info" && given[operand] != "clear") throw po::error("give info or clear");
  return CacheRequest{given[operand] == "clear"};
}

constexpr Command commands[] = {
    {"devices", "", "List each plugin's devices, or why it has none.", false, declare_nothing,
     [](const Given&) -> What { return DevicesRequest{}; }},
    {"check", " [--device D] [--level quick|full] [--filter TEXT]", "Run the conformance cases on one device.", false,
     declare_check, read_check},
    {"emit", " --target T (--list | NAME | --all --out DIR)", "Print the source of the kernels that check builds.",
     true, declare_emit, read_emit},
    {"bench", " [--device D] [--filter TEXT]", "Time a device beside its peers and its own limit.", false,
     declare_bench, [](const Given& given) { return read_cases(given, Level::bench); }},
    {"cache", " (info | clear)", "Show or remove the cached kernels and tunings.", true, declare_nothing, read_cache},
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
  if (command.takes_operand) {
    all.add_options()(operand, text(""));
    positional.add(operand, 1);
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
