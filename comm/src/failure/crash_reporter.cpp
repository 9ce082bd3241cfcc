#include "comm/src/failure/crash_reporter.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <tuple>

#include "comm/src/failure/process_role.hpp"

namespace graft {
namespace {

struct CrashReporter {
  int text = -1;  // a file in memory
  int line = -1;  // to the shell, which takes its closing for the rank's death
};

CrashReporter& reporter() {
  static CrashReporter instance;
  return instance;
}

/// These are aids, so a shell that does not start is no error. `files` become its descriptors from 0 on.
void start_shell(std::string script, const std::array<int, 4>& files, int flags) {
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  for (int number = 0; const int file : files) posix_spawn_file_actions_adddup2(&actions, file, number++);
  posix_spawnattr_setflags(&attributes, static_cast<std::int16_t>(flags));

  std::string name = "sh";
  std::string option = "-c";
  const std::array<char*, 4> arguments{name.data(), option.data(), script.data(), nullptr};
  posix_spawn(nullptr, "/bin/sh", &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
}

}  // namespace

void start_crash_reporter() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  reporter() = {memfd_create("crash message", MFD_CLOEXEC), ends[1]};
  start_shell(R"(trap '' USR1 USR2; read -r _ || { read -r text <&3 && printf '%s\n' "$text" >&2; })",
              {ends[0], STDOUT_FILENO, STDERR_FILENO, reporter().text}, 0);
  close(ends[0]);
  struct sigaction action{};
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  action.sa_sigaction = [](int, siginfo_t* sent, void*) {
    if (sent->si_pid == getppid()) cancel_crash_report();
    std::raise(SIGTERM);
  };
  sigaction(SIGTERM, &action, nullptr);
}

void set_crash_message(const std::string& text) {
  std::ignore = pwrite(reporter().text, (text + "\n").data(), text.size() + 1, 0);
}

void cancel_crash_report() { send(reporter().line, "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

void exit_at_once(int status) {
  cancel_crash_report();
  std::_Exit(status);
}

void release_launcher() {
  if (!owns_process()) return;
  const std::string parent = std::to_string(getppid());
  std::string name;
  std::ifstream("/proc/" + parent + "/comm") >> name;
  const char* job = secure_getenv("PMIX_NAMESPACE");
  const bool is_own_daemon =
      name == "orted" || (name == "prted" && job != nullptr && std::string_view(job).starts_with("prterun"));
  if (name != "prterun" && name != "mpirun" && name != "mpiexec" && !is_own_daemon) return;

  // The open folder is of that very process, whoever gets its number later.
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  const int folder = open(("/proc/" + parent).c_str(), O_RDONLY | O_CLOEXEC);
  start_shell(
      "sleep 2; for how in TERM TERM KILL; do [ -e /dev/fd/3/stat ] && kill -$how " + parent + " && sleep 0.1; done",
      {null, null, null, folder}, POSIX_SPAWN_SETSID);
  close(folder);
  close(null);
}

}  // namespace graft
