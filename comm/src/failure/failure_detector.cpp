#include "comm/src/failure/failure_detector.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "comm/src/failure/crash_reporter.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/cluster/cluster.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

constexpr double kRollCallSeconds = 1;
constexpr double kLongestCountedSeconds = 10 * FailureDetector::kTickSeconds;
/// How long a verdict waits for another rank to show it.
constexpr double kHandOverSeconds = 1;
/// For the news that the failure is explained to leave.
constexpr double kPartingSeconds = 0.05;
/// The hand-over, and the launcher's own ending of the job, fit into the timeout too.
constexpr double kEndingSeconds = 4;

}  // namespace

FailureDetector::FailureDetector(Transport& transport, std::vector<std::string> hosts)
    : transport_(&transport), hosts_(std::move(hosts)) {
  set_phase("start-up");
  transport.listen("beat", {});
  transport.listen("roll call", [this](Rank peer, const std::string&) { transport_->notify(peer, "here", ""); });
  transport.listen("here", [this](int peer, const std::string&) {
    if (roll_call_) roll_call_->missing.erase(peer);
  });
  transport.listen("loss", [](int, const std::string&) { release_launcher(); });
  transport.listen("explained", [this](int, const std::string&) { explained_ = true; });
  transport.listen("verdict", [this](int, const std::string& text) { announce(text.front(), text.substr(1)); });
}

void FailureDetector::set_phase(std::string phase) {
  phase_ = std::move(phase);
  set_crash_message(fmt::format("graft: error: {}; look in its host's log for a lack of memory, or a signal",
                                loss_of({transport_->rank()}, "died")));
}

void FailureDetector::heard(int peer) {
  if (peer != watched()) return;
  silent_seconds_ = 0;
  if (roll_call_ && roll_call_->error.empty()) roll_call_.reset();
}

void FailureDetector::tick() {
  // A long gap does not count, so a job that was suspended as a whole does not give up when it is continued.
  const double passed = std::min(std::exchange(since_tick_, {}).seconds(), kLongestCountedSeconds);
  if (announced_ && announced_->age.seconds() > kPartingSeconds) exit_at_once(announced_->status);
  if (verdict_ && verdict_->age.seconds() > (explained_ ? kEndingSeconds : kHandOverSeconds))
    announce(verdict_->status, verdict_->message);
  if (roll_call_) {
    roll_call_->seconds_left -= passed;
    if (roll_call_->seconds_left <= 0) {
      const RollCall call = *roll_call_;
      roll_call_.reset();
      close_roll_call(call);
    }
  }
  if (transport_->size() == 1) return;

  if (since_beat_.seconds() > std::min(1.0, timeout_seconds_ / 16)) {
    since_beat_ = {};
    transport_->notify(Rank{(transport_->rank() + 1) % transport_->size()}, "beat", "");
  }
  const double patience = std::max(timeout_seconds_ / 2, timeout_seconds_ - kEndingSeconds);
  const double for_roll_call = std::min(kRollCallSeconds, patience / 3);
  silent_seconds_ += passed;
  if (silent_seconds_ > patience - for_roll_call && !is_ending()) call_roll({for_roll_call});
}

void FailureDetector::fail(int status, const std::string& message, int speaker) {
  if (verdict_) return;
  verdict_ = {status, message};
  if (transport_->rank() == speaker) return announce(status, message);
  constexpr std::size_t kLongest = 10'000;
  transport_->notify(Rank{speaker}, "verdict", static_cast<char>(status) + message.substr(0, kLongest));
}

void FailureDetector::suspect(const std::string& message) {
  if (!verdict_ && (!roll_call_ || roll_call_->error.empty())) call_roll({kRollCallSeconds, message});
}

void FailureDetector::notify_others(const std::string& topic) {
  for (const Rank peer : ranks_between(0, transport_->size())) {
    if (peer != transport_->rank()) transport_->notify(peer, topic, "");
  }
}

void FailureDetector::call_roll(RollCall call) {
  for (const Rank peer : ranks_between(0, transport_->size())) {
    if (peer != transport_->rank()) call.missing.insert(peer);
  }
  call.seconds_left += std::min(since_tick_.seconds(), kLongestCountedSeconds);  // the next tick takes that off
  roll_call_ = std::move(call);
  notify_others("roll call");
}

void FailureDetector::close_roll_call(const RollCall& call) {
  if (call.missing.empty())
    return fail(kFailureStatus, fmt::format("{}, during {}: {}", name(transport_->rank()), phase_, call.error));
  const std::vector<int> left = other_ranks(std::vector(call.missing.begin(), call.missing.end()), transport_->size());
  release_launcher();
  notify_others("loss");
  const bool is_alone = transport_->size() > 2 && count_of(call.missing) == transport_->size() - 1;
  fail(kFailureStatus,
       (is_alone ? loss_of({transport_->rank()}, "lost touch with all other ranks")
                 : loss_of(call.missing, "stopped answering")) +
           (call.error.empty() ? "" : " (" + call.error + ")") +
           "; check the host and its links, or raise comm.timeout_seconds",
       left.front());
}

std::string FailureDetector::name(int rank) const { return fmt::format("rank {} on {}", rank, hosts_[rank]); }

std::string FailureDetector::loss_of(const std::set<int>& missing, const char* what) const {
  const std::string others = missing.size() == 1 ? "" : fmt::format(" and {} more", missing.size() - 1);
  return fmt::format("{}{} {} during {}", name(missing.contains(watched()) ? watched() : *missing.begin()), others,
                     what, phase_);
}

void FailureDetector::announce(int status, const std::string& message) {
  if (announced_) return;
  if (!explained_ && !message.empty()) spdlog::error("{}", message);
  announced_ = {status};
  explained_ = true;
  notify_others("explained");
}

}  // namespace graft
