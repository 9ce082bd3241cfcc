#include "cli/src/commands/bench.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "comm/src/mpi/mpi_wire.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "core/src/util/stopwatch.hpp"
#include "runtime/src/job/platform.hpp"
#include "runtime/src/output/console.hpp"

namespace graft {
namespace {

class Timer {
 public:
  using Sum = std::function<void(std::span<float>)>;

  Timer(Transport& transport, const BenchOptions& options)
      : transport_(&transport),
        repeats_(options.repeats),
        values_(std::llround(options.megabytes * 1e6 / sizeof(float))) {}

  void time(const std::string& way, Collectives& collectives) {
    time(way, [&](std::span<float> values) { collectives.all_reduce(values)->wait(); });
  }

  /// Each repeat takes the time of its slowest rank, from a barrier.
  void time(const std::string& way, const Sum& sum) {
    constexpr std::size_t kWarmingValues = 1 << 16;  // they open the connections
    transport_->set_phase("the all-reduce by " + way);
    sum(std::span(values_).first(std::min(kWarmingValues, values_.size())));

    std::vector<double> seconds;
    for (int repeat = 1; repeat <= repeats_; ++repeat) {
      for (std::size_t i = 0; i < values_.size(); ++i) values_[i] = term(i) + static_cast<float>(transport_->rank());
      barrier(*transport_);
      say(fmt::format("{}: repeat {} of {}\n", way, repeat, repeats_));
      const Stopwatch watch;
      sum(values_);
      seconds.push_back(std::ranges::max(all_gather(*transport_, watch.seconds())));
      say(fmt::format("{}: {:.6f} s\n", way, seconds.back()));
      check(way);
    }
    std::ranges::sort(seconds);
    const double median = seconds[seconds.size() / 2];
    table_ += fmt::format("{:<24} {:>10.6f} {:>10.6f} {:>10.1f}\n", way, median, seconds.back(),
                          bytes() / median / kBytesPerMbit);
  }

  void say(const std::string& text) const {
    if (transport_->rank() == 0) print(text);
  }

  double bytes() const { return static_cast<double>(std::span(values_).size_bytes()); }
  const std::string& table() const { return table_; }

 private:
  /// Small whole numbers, whose sums are exact in any order.
  static float term(std::size_t index) { return static_cast<float>(index % 251); }

  void check(const std::string& way) const {
    const auto ranks = static_cast<float>(transport_->size());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (values_[i] != ranks * (term(i) + ((ranks - 1) / 2)))
        throw std::runtime_error("the sum by " + way + " is wrong");
    }
  }

  Transport* transport_;
  int repeats_;
  std::vector<float> values_;
  std::string table_ = fmt::format("\n{:<24} {:>10} {:>10} {:>10}\n", "way", "median, s", "longest, s", "Mbit/s");
};

}  // namespace

void time_all_reduce(Transport& transport, Config config, const BenchOptions& options) {
  const auto asked = [&](const char* way) { return std::ranges::count(options.ways, way) > 0; };
  config.device = {DeviceWish::cpu};
  Platform platform(transport, config);
  Timer timer(transport, options);

  const CollectivePlan plan = agree_on_collectives(
      transport, config.cluster, [&] { return platform.measure(); }, timer.bytes(), reach_of(config.comm));
  timer.say(fmt::format("An all-reduce of {} MB; the islands are {}\n", options.megabytes, plan.islands));

  const std::unique_ptr<Collectives> collectives = platform.connect(plan);
  if (asked("graft")) timer.time("graft", *collectives);
  for (int plane = 0; asked("planes") && plane < count_of(config.comm.planes); ++plane) {
    platform.planes()->use_only(plane);
    timer.time("graft on " + config.comm.planes[plane], *collectives);
  }

  if (asked("gloo")) {
    Collectives flat(transport, {{other_ranks({}, transport.size())}, {CollectivePlan::Tree::in_ring({0}, 0)}}, "gloo");
    timer.time("flat Gloo", flat);
  }
  if (asked("mpi") && !Torchrun::find()) {
    constexpr double kDaySeconds = 86'400;
    transport.set_timeout(kDaySeconds);  // a blocking call stops the heartbeats
    timer.time("flat MPI", [&](std::span<float> values) { flat_mpi_all_reduce(transport, values); });
    transport.set_timeout(config.comm.timeout_seconds);
  }
  timer.say(timer.table());
}

}  // namespace graft
