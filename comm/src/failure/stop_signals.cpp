#include "comm/src/failure/stop_signals.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>

#include "comm/src/failure/crash_reporter.hpp"
#include "comm/src/failure/process_role.hpp"

namespace graft {
namespace {

/// All that the handlers touch, none of which takes a lock.
struct SignalState {
  std::atomic<bool> pause;
  std::atomic<int> termination;
  std::atomic<bool> from_launcher;
  std::atomic<std::chrono::steady_clock::time_point> terminated_at;
  bool has_launcher = false;
  bool is_lent = false;
  void (*programs_interrupt)(int) = nullptr;
  sem_t wake{};
};

// NOLINTNEXTLINE(*-throwing-static-initialization): it is constant-initialised
constinit SignalState signal_state;

void on_termination(int signal, siginfo_t* sent, void* /*context*/) {
  // timeout(1) signals its child and then its whole group, which is one request.
  constexpr std::chrono::milliseconds kSameRequest(10);
  const auto now = std::chrono::steady_clock::now();
  const bool from_launcher = signal_state.has_launcher && sent->si_pid == getppid();
  if (from_launcher) {
    cancel_crash_report();
    signal_state.from_launcher = true;
  }

  if (std::chrono::steady_clock::time_point never; signal_state.terminated_at.compare_exchange_strong(never, now)) {
    signal_state.termination = signal;
  } else if (!from_launcher) {
    if (now - signal_state.terminated_at.load() < kSameRequest) return;
    if (signal == SIGINT && signal_state.programs_interrupt != nullptr) return signal_state.programs_interrupt(signal);
    exit_at_once(StopRequest{signal}.exit_status());
  }
  sem_post(&signal_state.wake);
}

bool takes_signals() { return owns_process() || signal_state.is_lent; }

void forget_requests() {
  signal_state.pause = signal_state.from_launcher = false;
  signal_state.termination = 0;
  signal_state.terminated_at.store({});
}

}  // namespace

SignalLoan::SignalLoan() {
  struct sigaction interrupt{};
  sigaction(SIGINT, nullptr, &interrupt);
  const bool is_plain_handler =
      (interrupt.sa_flags & SA_SIGINFO) == 0 && interrupt.sa_handler != SIG_DFL && interrupt.sa_handler != SIG_IGN;
  signal_state.programs_interrupt = is_plain_handler ? interrupt.sa_handler : nullptr;
  signal_state.is_lent = true;
  sigaction(SIGUSR1, nullptr, &former_pause_);
  listen_for_pause();
}

SignalLoan::~SignalLoan() {
  sigaction(SIGUSR1, &former_pause_, nullptr);
  signal_state.is_lent = false;
  signal_state.programs_interrupt = nullptr;
  forget_requests();
}

void listen_for_pause() {
  if (!takes_signals()) return;
  forget_requests();
  std::signal(SIGUSR1, [](int) { signal_state.pause = true; });
  sigset_t pause{};
  sigemptyset(&pause);
  sigaddset(&pause, SIGUSR1);
  pthread_sigmask(SIG_UNBLOCK, &pause, nullptr);
}

StopRequest stop_request() {
  if (signal_state.termination != 0) return {signal_state.termination, signal_state.from_launcher};
  return {signal_state.pause ? SIGUSR1 : 0};
}

DeferredTermination::DeferredTermination(std::function<void(const StopRequest&)> on_request) {
  if (!takes_signals()) return;
  signal_state.has_launcher = secure_getenv("PMIX_RANK") != nullptr;
  sem_init(&signal_state.wake, 0, 0);
  thread_ = std::jthread([notify = std::move(on_request)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (sem_wait(&signal_state.wake) == 0 && !stop.stop_requested()) notify(stop_request());
    }
  });
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = on_termination;
  sigaction(SIGTERM, &action, &former_term_);
  sigaction(SIGINT, &action, &former_int_);
}

DeferredTermination::~DeferredTermination() {
  if (!thread_.joinable()) return;
  sigaction(SIGTERM, &former_term_, nullptr);
  sigaction(SIGINT, &former_int_, nullptr);
  thread_.request_stop();
  sem_post(&signal_state.wake);
}

}  // namespace graft
