#include "comm/src/probe/prober.hpp"

#include <algorithm>
#include <latch>
#include <thread>

#include "comm/src/transport/control.hpp"

namespace graft {

void fields(auto& archive, MaybeConst<FlowReading> auto& self) { archive(self.rate, self.early_rate); }

/// One rank's part of a probe.
struct Prober::ProbeRequest {
  enum Kind : std::uint8_t { kStop, kPings, kPingsInTurn, kFlows };

  int kind = kStop;
  ProbeTimes times;
  double delay_seconds = 0;  // until the farthest rank has its request too
  std::vector<int> receivers;
  std::vector<int> senders;
  std::vector<double> round_trips;  // by sender

  friend void fields(auto& archive, MaybeConst<ProbeRequest> auto& self) {
    archive(self.kind, self.times.warm_seconds, self.times.timed_seconds, self.delay_seconds, self.receivers,
            self.senders, self.round_trips);
  }
};

namespace {

/// A path with a longer round trip is *long*.
constexpr double kShortSeconds = 4e-3;

bool were_still_rising(std::span<const FlowReading> readings, std::span<const double> round_trips) {
  constexpr double kRise = 1.08;
  FlowReading on_long_paths;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (round_trips[i] < kShortSeconds) continue;
    on_long_paths.rate += readings[i].rate;
    on_long_paths.early_rate += readings[i].early_rate;
  }
  return on_long_paths.rate > kRise * on_long_paths.early_rate;
}

/// Each round trip is stored in place of a reading's rate.
void ping_in_turn(Transport& transport, std::span<const int> peers, FlowReading* readings,
                  const Transport::Callback& one_done) {
  if (peers.empty()) return;
  ping(transport, Rank{peers.front()}, [=, &transport](double seconds) {
    readings->rate = seconds;
    ping_in_turn(transport, peers.subspan(1), readings + 1, one_done);
    one_done();
  });
}

}  // namespace

void Prober::run(const std::function<void(const LinkProbes&)>& lead) {
  if (transport_->rank() != 0) {
    for (ProbeRequest request;
         (request = receive_value<ProbeRequest>(*transport_, kFirstRank)).kind != ProbeRequest::kStop;)
      send_bytes(*transport_, kFirstRank, serialize(carry_out(request)));
    return;
  }
  lead({[this](std::span<const RankPair> pairs) { return latencies(pairs); },
        [this](std::span<const RankPair> flows, double seconds) { return rates(flows, seconds); },
        [watch = Stopwatch()] { return watch.seconds(); }});
  for (int rank = 1; rank < transport_->size(); ++rank) send_bytes(*transport_, Rank{rank}, serialize(ProbeRequest()));
}

double Prober::round_trip(RankPair pair) const {
  const auto found = round_trips_.find(std::minmax(pair.from, pair.to));
  return found == round_trips_.end() ? 0 : found->second;
}

/// All pairs at once, and then the near ones in turn, since their pings have mostly waited for each other.
std::vector<double> Prober::latencies(std::span<const RankPair> pairs) {
  std::vector<RankPair> pending(pairs.begin(), pairs.end());
  // Each end takes half of the pinging.
  for (RankPair& pair : pending) {
    if ((pair.from + pair.to) % 2 == 0) std::swap(pair.from, pair.to);
  }

  for (const ProbeRequest::Kind kind : {ProbeRequest::kPings, ProbeRequest::kPingsInTurn}) {
    const std::vector<FlowReading> readings = give({kind}, pending);
    for (std::size_t i = 0; i < pending.size(); ++i) {
      double& known = round_trips_.try_emplace(std::minmax(pending[i].from, pending[i].to), kUnlimited).first->second;
      known = std::min(known, readings[i].rate);
    }
    std::erase_if(pending, [&](RankPair pair) { return round_trip(pair) > 5 * kShortSeconds; });
  }
  std::vector<double> seconds(pairs.size());
  std::ranges::transform(pairs, seconds.begin(), [&](RankPair pair) { return round_trip(pair) / 2; });
  return seconds;
}

std::vector<double> Prober::rates(std::span<const RankPair> flows, double least_seconds) {
  std::vector<double> round_trips(flows.size());
  std::ranges::transform(flows, round_trips.begin(), [&](RankPair flow) { return round_trip(flow); });
  ProbeRequest request{ProbeRequest::kFlows, ProbeTimes::for_round_trip(std::ranges::max(round_trips), least_seconds)};
  std::vector<FlowReading> readings = give(request, flows);
  if (were_still_rising(readings, round_trips)) {
    request.times.warm_seconds *= 1.5;
    readings = give(request, flows);
  }
  std::vector<double> rates(flows.size());
  std::ranges::transform(readings, rates.begin(), &FlowReading::rate);
  return rates;
}

std::vector<FlowReading> Prober::give(const ProbeRequest& request, std::span<const RankPair> pairs) {
  std::map<int, ProbeRequest> requests;
  for (const RankPair pair : pairs) {
    requests.try_emplace(pair.from, request).first->second.receivers.push_back(pair.to);
    ProbeRequest& of_receiver = requests.try_emplace(pair.to, request).first->second;
    of_receiver.senders.push_back(pair.from);
    of_receiver.round_trips.push_back(round_trip(pair));
  }

  double farthest = 0;
  for (const auto& [rank, own] : requests) farthest = std::max(farthest, round_trip({0, rank}));
  for (auto& [rank, own] : requests) {
    own.delay_seconds = (farthest - round_trip({0, rank})) / 2;
    if (rank != 0) send_bytes(*transport_, Rank{rank}, serialize(own));
  }

  std::map<int, std::deque<FlowReading>> by_receiver;
  for (const auto& [rank, own] : requests) {
    const auto readings = rank == 0 ? carry_out(own) : receive_value<std::vector<FlowReading>>(*transport_, Rank{rank});
    by_receiver[rank] = {readings.begin(), readings.end()};
  }
  std::vector<FlowReading> readings;
  for (const RankPair pair : pairs) {
    readings.push_back(by_receiver[pair.to].front());
    by_receiver[pair.to].pop_front();
  }
  return readings;
}

std::vector<FlowReading> Prober::carry_out(const ProbeRequest& request) {
  std::this_thread::sleep_for(std::chrono::duration<double>(request.delay_seconds));
  std::vector<FlowReading> readings(request.senders.size());
  inboxes_.resize(std::max(inboxes_.size(), readings.size()));
  const auto pending = std::make_shared<std::latch>(std::ssize(request.senders) + std::ssize(request.receivers));
  const Transport::Callback one_done = [pending] { pending->count_down(); };
  on_progress_thread(*transport_, [&] {
    for (const int peer : request.receivers) {
      if (request.kind == ProbeRequest::kFlows) {
        serve_flow(*transport_, Rank{peer}, outbox_, one_done);
      } else {
        answer_pings(*transport_, Rank{peer}, one_done);
      }
    }
    if (request.kind == ProbeRequest::kPingsInTurn)
      return ping_in_turn(*transport_, request.senders, readings.data(), one_done);
    for (std::size_t i = 0; i < readings.size(); ++i) {
      if (request.kind == ProbeRequest::kPings) {
        ping_in_turn(*transport_, {&request.senders[i], 1}, &readings[i], one_done);
        continue;
      }
      pull_flow(*transport_, Rank{request.senders[i]}, inboxes_[i], request.round_trips[i], request.times,
                [reading = &readings[i], one_done](FlowReading result) {
                  *reading = result;
                  one_done();
                });
    }
  });
  pending->wait();
  return readings;
}

}  // namespace graft
