#include "core/src/system/child_process.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/src/support/text.hpp"
#include "core/src/system/environment.hpp"
#include "core/src/system/posix/calls.hpp"

namespace giz::core {
namespace {

std::vector<char*> null_ended(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t at = 0; at < words.size(); ++at) pointers[at] = words[at].data();
  return pointers;
}

}  // namespace

int run_child(std::vector<std::string> command, const std::map<std::string, std::string>& variables) {
  std::vector<std::string> environment;
  for (const std::string_view entry : all_variables())
    if (!variables.contains(std::string(entry.substr(0, entry.find('='))))) environment.emplace_back(entry);
  for (const auto& [name, value] : variables) environment.push_back(formatted("{}={}", name, value));

  posix_spawn_file_actions_t actions = {};
  pid_t child = 0;
  int error = posix_spawn_file_actions_init(&actions);
  if (error != 0) throw_system("run", command.front(), error);
  error = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  if (error == 0)
    error = posix_spawnp(&child, command.front().c_str(), &actions, nullptr, null_ended(command).data(),
                         null_ended(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw_system("run", command.front(), error);

  int status = 0;
  if (uninterrupted([&] { return waitpid(child, &status, 0); }) < 0) throw_system("wait for", command.front(), errno);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace giz::core
