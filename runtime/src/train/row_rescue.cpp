#include "runtime/src/train/row_rescue.hpp"

#include <chrono>
#include <future>
#include <limits>

#include "comm/src/transport/control.hpp"

namespace graft {

/// Only the progress thread touches it until `are_in` is set.
struct RowRescue::Replies {
  std::vector<std::string> rows;  // by rank; empty for one that has none to give
  int awaited = 0;
  std::promise<void> are_in;
};

RowRescue::RowRescue(Transport& transport, Offer offer)
    : transport_(&transport),
      topic_(transport.new_topic()),
      replies_(std::make_shared<Replies>(std::vector<std::string>(transport.size()), transport.size() - 1)) {
  const auto answer = [&transport, topic = topic_, give = std::move(offer)](Rank /*peer*/, const std::string& updates) {
    const std::optional<OwnedRows> rows = give(std::stoll(updates));
    const auto bytes = std::make_shared<std::string>(rows ? serialize(*rows) : "");
    if (bytes->size() > std::numeric_limits<int>::max()) bytes->clear();  // they would not arrive in time either
    transport.notify(kFirstRank, topic, std::to_string(bytes->size()));
    if (!bytes->empty())
      transport.send(kFirstRank, Transport::kRescueTag, std::as_bytes(std::span(*bytes)), [bytes] {});
  };
  const auto take = [&transport, replies = replies_](Rank peer, const std::string& size) {
    const auto count_in = [replies] {
      if (--replies->awaited == 0) replies->are_in.set_value();
    };
    std::string& rows = replies->rows[peer];
    rows.resize(std::stoull(size));
    rows.empty() ? count_in()
                 : transport.receive(peer, Transport::kRescueTag, std::as_writable_bytes(std::span(rows)), count_in);
  };
  transport.listen(topic_, transport.rank() == 0 ? Transport::Listener(take) : answer);
}

RowRescue::~RowRescue() {
  transport_->listen(topic_, {});
  on_progress_thread(*transport_, [] {});
}

std::optional<std::vector<OwnedRows>> RowRescue::fetch(std::int64_t updates) {
  constexpr std::chrono::seconds kPatience(20);
  if (std::exchange(has_asked_, true)) return {};
  const std::future<void> are_in = replies_->are_in.get_future();
  for (const Rank peer : ranks_between(1, transport_->size()))
    transport_->post([=, this] { transport_->notify(peer, topic_, std::to_string(updates)); });
  if (transport_->size() > 1 && are_in.wait_for(kPatience) != std::future_status::ready) return {};
  std::vector<OwnedRows> all;
  for (const std::string& rows : std::span(replies_->rows).subspan(1)) {
    if (rows.empty()) return {};
    all.push_back(deserialize<OwnedRows>(rows));
  }
  return all;
}

}  // namespace graft
