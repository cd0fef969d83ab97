#include "examples/common/program.hpp"

#include <boost/program_options.hpp>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {
namespace {

namespace po = boost::program_options;
using giz::DType;

DType dtype_named(const std::string& name) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16})
    if (name == name_of(dtype)) return dtype;
  throw po::error("--dtype is " + name + ", but must be f32, f16 or bf16");
}

po::value_semantic* value_of(const Flag&, bool* variable) { return po::bool_switch(variable); }

po::value_semantic* value_of(const Flag&, std::string* variable) {
  return variable->empty() ? po::value(variable) : po::value(variable)->default_value(*variable);
}

template <class Number>
Number within_bounds(const Flag& flag, Number given) {
  if (static_cast<double>(given) >= flag.least && static_cast<double>(given) <= flag.most) return given;
  throw po::error(text_of("--", flag.name, " is ", given, ", but must be from ", static_cast<std::int64_t>(flag.least),
                          " to ", static_cast<std::int64_t>(flag.most)));
}

template <class Number>
po::value_semantic* value_of(const Flag& flag, Number* variable) {
  return po::value(variable)->default_value(*variable)->notifier([&flag](Number given) { within_bounds(flag, given); });
}

template <class Number>
po::value_semantic* value_of(const Flag& flag, std::optional<Number>* variable) {
  return po::value<Number>()->notifier([&flag, variable](Number given) { *variable = within_bounds(flag, given); });
}

/// False if it only had to show the help.
bool read_command_line(const Program& program, int argc, char** argv, ModelChoice& choice) {
  po::options_description options(text_of("Usage: ", program.name, ' ', program.usage), 120);
  auto add = options.add_options();
  for (const Flag& flag : program.flags)
    add(flag.name, std::visit([&](auto* variable) { return value_of(flag, variable); }, flag.variable), flag.help);
  add("model", po::value(&choice.model)->default_value(choice.model), program.models);
  add("dtype", po::value<std::string>(), "f32, f16 or bf16, in place of the model's own");
  add("device", po::value<std::string>(), "in place of GIZLANG_DEVICE");
  add("help", "show this");

  po::variables_map given;
  const auto positional = po::positional_options_description().add(program.flags.front().name, 1);
  // Abbreviations would break when a flag is added.
  constexpr int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  po::store(po::command_line_parser(argc, argv).options(options).positional(positional).style(style).run(), given);
  if (given.contains("help")) return std::cout << options, false;
  po::notify(given);
  for (const Flag& flag : program.flags) {
    if (!flag.required || given.contains(flag.name) != given.contains(flag.replaced_by)) continue;
    if (!given.contains(flag.name)) throw po::error(text_of("the ", flag.name, " is missing"));
    throw po::error(text_of("give a ", flag.name, " or --", flag.replaced_by, ", and not both"));
  }
  if (given.contains("dtype")) choice.dtype = dtype_named(given["dtype"].as<std::string>());
  if (given.contains("device")) choice.device.device = given["device"].as<std::string>();
  return true;
}

}  // namespace

DType ModelChoice::dtype_for(const Json& config) const {
  const Json stored = config["dtype"] ? config["dtype"] : config["torch_dtype"];
  const std::string name = stored ? stored.text() : "";
  return dtype.value_or(name == "bfloat16" ? DType::bf16 : name == "float16" ? DType::f16 : DType::f32);
}

int Program::run(int argc, char** argv, ModelChoice& choice, const std::function<void()>& work) const {
  // In one write, so that the lines of several ranks do not mix.
  const auto say = [&](const auto&... parts) { std::cerr << text_of(name, ": ", parts..., '\n'); };
  try {
    if (read_command_line(*this, argc, argv, choice)) work();
    flush_output();
    return 0;
  } catch (const po::unknown_option& error) {
    say(error.what(), ". See --help. Text that starts with a dash goes after --.");
    return 2;
  } catch (const po::error& error) {
    say(error.what(), ". See --help.");
    return 2;
  } catch (const giz::GpuError& error) {
    error.kind() == giz::GpuError::Kind::memory ? say(error.what(), ". ", less_memory) : say(error.what());
  } catch (const std::exception& error) {
    say(error.what());
  }
  return 1;
}

void expect_npy_target(const std::string& file, const std::string& input) {
  const std::filesystem::path path = path_of(file);
  std::error_code ignored;  // Saving tells what else is wrong.
  if (is_directory(path, ignored)) refuse(file, " is a folder. Name a file to save to.");
  if (path.has_parent_path() && !is_directory(path.parent_path(), ignored))
    refuse("cannot save ", file, ": there is no folder ", path.parent_path().string(), ".");
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  if (std::filesystem::equivalent(path, path_of(input), ignored))
    refuse(file, " is the input, which saving would destroy. Name another file to save to.");
  std::string start;
  if (std::ifstream(path, std::ios::binary) >> std::setw(6) >> start; start == "\x93NUMPY") return;
  if (!std::filesystem::is_empty(path))
    refuse(file, " is no .npy file, and saving would destroy it. Name another file to save to, or delete it first.");
}

void refuse_nan(const std::string& result, DType dtype) {
  refuse(result, " came out NaN or infinite in ", name_of(dtype),
         dtype == DType::f16 ? ", whose range the model may exceed. Try --dtype f32 or --dtype bf16."
                             : ". The weights may be damaged: restore them, or choose another model.");
}

std::string line_of_ids(giz::List<std::int32_t> ids) {
  std::string line;
  for (const std::int32_t id : ids) line.append(line.empty() ? "" : " ").append(std::to_string(id));
  return line + '\n';
}

void flush_output() {
  if (!std::cout.flush()) refuse("cannot write the output. Check where it is redirected to.");
}

double seconds_since(const giz::Gpu& gpu, std::int64_t start) { return static_cast<double>(gpu.now() - start) * 1e-9; }

}  // namespace examples
