#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include <graft/cli/command_line.hpp>

namespace {

/// Loading LibTorch takes about a second before `main`, in which SIGUSR1 would kill the process. Blocked, the signal
/// waits for the command that listens for it.
void hold_back_pause_signal() {
  sigset_t pause{};
  sigemptyset(&pause);
  sigaddset(&pause, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &pause, nullptr);
}

/// LLVM's OpenMP registers each process in a file named by its id. A process that is killed at the wrong moment leaves
/// that file empty, and the next one with the same id then dies of SIGBUS as it reads it.
void remove_empty_openmp_registration() {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/dev/shm/__KMP_REGISTERED_LIB_%d_%u", getpid(), getuid());
  if (struct stat status{}; lstat(path.data(), &status) == 0 && status.st_size == 0) unlink(path.data());
}

void prepare_for_libraries(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  hold_back_pause_signal();
  remove_empty_openmp_registration();
}

[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kBeforeLibraries = &prepare_for_libraries;

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files then fails a write, as a full disk does
  return graft::run_command_line(argc, argv);
}
