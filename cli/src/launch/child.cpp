#include "cli/src/launch/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <spdlog/fmt/fmt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

#include <graft/core/error.hpp>

#include "core/src/util/stopwatch.hpp"
#include "core/src/util/text.hpp"

namespace graft {

std::string command_text(const Words& command) {
  std::string text;
  for (const std::string& word : command) text += (text.empty() ? "" : " ") + shell_word(word);
  return text;
}

Child::Child(const Words& command, Output output) {
  if (output == kKept) kept_.reset(std::tmpfile());  // NOLINT(*-owning-memory)
  if (output == kKept && !kept_)
    throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
  posix_spawn_file_actions_t files{};
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (kept_) posix_spawn_file_actions_adddup2(&files, fileno(kept_.get()), stream);
  }

  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  Words words = command;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int error = posix_spawnp(&pid_, arguments.front(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw InputError(fmt::format("cannot run {}: {}; install it, or put its folder on PATH", quote(command.front()),
                                 std::generic_category().message(error)));
  }
}

Child::~Child() {
  if (status_) return;
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> Child::wait(double seconds) {
  for (const Stopwatch watch; !status_; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_)
      return status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (watch.seconds() > seconds) break;
  }
  return status_;
}

void Child::signal(int number) const {
  if (!status_) kill(pid_, number);
}

std::string Child::output() const {
  std::string text(1 << 16, '\0');
  text.resize(std::max<ssize_t>(0, pread(fileno(kept_.get()), text.data(), text.size(), 0)));
  return text;
}

}  // namespace graft
