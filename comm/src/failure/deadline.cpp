#include "comm/src/failure/deadline.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "comm/src/failure/crash_reporter.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/torchrun.hpp"

namespace graft {
namespace {

/// Other ranks give the first the time to speak for all.
double seconds_of_courtesy() { return std::min(4, launched_rank()); }

}  // namespace

/// The environment is read before the thread starts, since MPI changes it while it starts up.
Deadline::Deadline(double seconds, const char* phase)
    : thread_([seconds, phase, wait = seconds + seconds_of_courtesy()](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(wait), [] { return false; });
        if (stop.stop_requested()) return;
        spdlog::error("not all ranks reached {} within {} s; check the hosts, or raise comm.timeout_seconds", phase,
                      seconds);
        release_launcher();
        exit_at_once(kFailureStatus);
      }) {}

}  // namespace graft
