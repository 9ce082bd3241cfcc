#pragma once

#include <csignal>
#include <functional>
#include <thread>

#include "core/src/util/archive.hpp"

/// Signals that ask a job to save and stop. The job looks for them between its epochs. A guest in its process gets
/// none, unless the program lends them.
namespace graft {

struct StopRequest {
  int signal = 0;              // none
  bool from_launcher = false;  // which kills the rank soon after

  /// Whether the process was told to end, and not only to pause.
  bool is_termination() const { return signal != 0 && signal != SIGUSR1; }
  /// As a shell reports a process that the signal has ended.
  int exit_status() const { return is_termination() ? 128 + signal : 0; }
  const char* name() const { return signal == SIGINT ? "SIGINT" : (signal == SIGTERM ? "SIGTERM" : "SIGUSR1"); }
};

void fields(auto& archive, MaybeConst<StopRequest> auto& self) { archive(self.signal, self.from_launcher); }

/// Forgets earlier requests, and from now on takes SIGUSR1 for one.
void listen_for_pause();

/// While one lives, a guest takes the signals too. A second SIGINT then goes to the program's own handler.
class SignalLoan {
 public:
  SignalLoan();
  SignalLoan(const SignalLoan&) = delete;
  SignalLoan& operator=(const SignalLoan&) = delete;
  ~SignalLoan();

 private:
  struct sigaction former_pause_{};
};

/// The one that this process has had.
StopRequest stop_request();

/// While one lives, the first SIGTERM or SIGINT is a request too, and the second ends the process at once.
class DeferredTermination {
 public:
  /// `on_request` runs on a thread of its own after the first, and again if the launcher sends one later.
  explicit DeferredTermination(std::function<void(const StopRequest&)> on_request);
  DeferredTermination(const DeferredTermination&) = delete;
  DeferredTermination& operator=(const DeferredTermination&) = delete;
  ~DeferredTermination();

 private:
  struct sigaction former_term_{};
  struct sigaction former_int_{};
  std::jthread thread_;
};

}  // namespace graft
