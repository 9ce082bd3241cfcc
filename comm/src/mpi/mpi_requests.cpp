#include "comm/src/mpi/mpi_requests.hpp"

#include <array>

#include "core/src/graph/ids.hpp"

namespace graft {

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw std::runtime_error(std::string("MPI failed: ") + text.data());
}

void Requests::add(const Channel& channel, Operation operation) {
  queues_[channel].waiting.push_back(std::move(operation));
  busy_ += channel.tag == Transport::kNoticeTag ? 0 : 1;
  start_waiting(channel);
}

void Requests::adopt(MPI_Request request, Transport::Callback done) {
  requests_.push_back(request);
  active_.push_back({kAdopted, std::move(done)});
  ++busy_;
}

bool Requests::poll(const std::function<void(int)>& heard) {
  int count = 0;
  completed_.resize(requests_.size());
  // The second call sees what the progress made inside the first has completed.
  for (int call = 0; call < 2 && count == 0; ++call)
    check_mpi(MPI_Testsome(count_of(requests_), requests_.data(), &count, completed_.data(), MPI_STATUSES_IGNORE));
  if (count <= 0) return false;

  std::vector<Active> finished;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i] == MPI_REQUEST_NULL) {
      finished.push_back(std::move(active_[i]));
    } else if (kept++ != i) {
      requests_[kept - 1] = requests_[i];
      active_[kept - 1] = std::move(active_[i]);
    }
  }

  requests_.resize(kept);
  active_.resize(kept);
  std::exception_ptr first_error;
  for (const auto& [channel, done] : finished) {
    busy_ -= channel.tag == Transport::kNoticeTag ? 0 : 1;
    if (channel != kAdopted) {
      --queues_[channel].started;
      start_waiting(channel);
    }
    if (!channel.sending) heard(channel.peer);
    try {
      done();
    } catch (const std::exception&) {
      if (!first_error) first_error = std::current_exception();  // the others still run, as one may be a notice
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  return true;
}

void Requests::give_up_notices() {
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (!active_[i].channel.sending) MPI_Cancel(&requests_[i]);
    MPI_Request_free(&requests_[i]);
  }
}

void Requests::start_waiting(const Channel& channel) {
  Queue& queue = queues_[channel];
  for (; queue.started < Transport::kWindow && !queue.waiting.empty(); ++queue.started, queue.waiting.pop_front()) {
    Operation& next = queue.waiting.front();
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(channel.sending
                  ? MPI_Isend(next.from, next.bytes, MPI_BYTE, channel.peer, channel.tag, communicator_, &request)
                  : MPI_Irecv(next.into, next.bytes, MPI_BYTE, channel.peer, channel.tag, communicator_, &request));
    requests_.push_back(request);
    active_.push_back({channel, std::move(next.done)});
  }
  if (queue.started == 0) queues_.erase(channel);
}

}  // namespace graft
