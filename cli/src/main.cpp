#include <csignal>

#include <graft/cli/command_line.hpp>

namespace {

/// Loading LibTorch takes about a second before `main`, in which SIGUSR1 would kill the process. Blocked, the signal
/// waits for the command that listens for it.
void hold_back_pause_signal(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  sigset_t pause{};
  sigemptyset(&pause);
  sigaddset(&pause, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &pause, nullptr);
}

[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kBeforeLibraries = &hold_back_pause_signal;

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files then fails a write, as a full disk does
  return graft::run_command_line(argc, argv);
}
