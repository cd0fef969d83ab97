#include "core/src/system/child_process.hpp"

#include "codegen/src/support/path_named.hpp"
#include "core/src/system/environment.hpp"
#include "core/src/system/windows/calls.hpp"

namespace giz::core {
namespace {

/// As the C library splits a command line: backslashes count double only before a quote.
std::string as_argument(const std::string& word) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

std::wstring environment_with(const std::map<std::string, std::string>& variables) {
  std::wstring block;
  for (const std::string_view entry : all_variables())
    if (!variables.contains(std::string(entry.substr(0, entry.find('='))))) block += win32::to_wide(entry) + L'\0';
  for (const auto& [name, value] : variables) block += win32::to_wide(name + '=' + value) + L'\0';
  return block;
}

}  // namespace

int run_child(std::vector<std::string> command, const std::map<std::string, std::string>& variables) {
  std::wstring line, environment = environment_with(variables);
  for (const std::string& word : command) line += win32::to_wide((line.empty() ? "" : " ") + as_argument(word));
  const fs::path program = path_named(command.front());
  STARTUPINFOW start = {};
  start.cb = sizeof start;
  start.dwFlags = STARTF_USESTDHANDLES;
  start.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
  start.hStdOutput = start.hStdError = GetStdHandle(STD_ERROR_HANDLE);
  PROCESS_INFORMATION child = {};
  if (CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, CREATE_UNICODE_ENVIRONMENT, environment.data(),
                     nullptr, &start, &child) == 0)
    throw_last("run", program);
  const Descriptor process(child.hProcess), thread(child.hThread);
  DWORD status = 0;
  if (WaitForSingleObject(process.get(), INFINITE) == WAIT_FAILED || GetExitCodeProcess(process.get(), &status) == 0)
    throw_last("wait for", program);
  return static_cast<int>(status);
}

}  // namespace giz::core
