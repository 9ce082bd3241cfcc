#include "python/src/connection.hpp"

#include <chrono>
#include <future>
#include <semaphore>

#include <graft/gloo/gloo.hpp>

#include "comm/src/mpi/mpi_launch.hpp"
#include "comm/src/mpi/mpi_life.hpp"
#include "comm/src/process/process.hpp"
#include "comm/src/transport/control.hpp"

namespace graft::python {
namespace {

constexpr const char* kFailedTopic = "failed";
constexpr std::chrono::seconds kWaitForOtherFailures(3);

}  // namespace

bool uses_mpi() {
  if (Torchrun::find()) return false;
  if (has_launcher()) start_mpi_until_exit();
  if (has_mpi_ended())
    throw std::runtime_error("MPI has ended in this process; call MPI.Finalize() after Graft's jobs");
  return has_mpi_started();
}

struct Connection::Failures {
  std::counting_semaphore<> of_others{0};
};

Connection::Connection(bool alone) : failures_(std::make_shared<Failures>()) {
  if (alone) {
    transport_ = connect_alone();
    return;
  }
  register_gloo();
  uses_mpi();  // MPI must outlive this job, so it is not left to the transport to start it
  transport_ = connect_ranks();
  check_launch(transport());
  transport().listen(kFailedTopic, [failures = failures_](Rank, const std::string&) { failures->of_others.release(); });
}

std::vector<std::string> Connection::meet(const std::string& text, double seconds, const std::string& complaint) const {
  auto texts = std::async(std::launch::async, [&] { return all_gather(transport(), text); });
  if (seconds > 0 && texts.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::timeout)
    transport().abort(kBadInputStatus, complaint);
  return texts.get();
}

void Connection::fail(const std::string& message) {
  Transport& ranks = transport();
  for (const Rank peer : ranks_between(0, ranks.size())) {
    if (peer != ranks.rank()) ranks.notify(peer, kFailedTopic, "");
  }
  const auto deadline = std::chrono::steady_clock::now() + kWaitForOtherFailures;
  for (int others = 1; others < ranks.size(); ++others) {
    if (!failures_->of_others.try_acquire_until(deadline)) ranks.abort(kFailureStatus, message);
  }
}

}  // namespace graft::python
