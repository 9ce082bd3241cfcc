#include "runtime/src/exchange/timeline.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <ranges>

#include "core/src/io/files.hpp"

namespace graft {

Timed::~Timed() {
  if (account_ != nullptr) time_->*account_ += watch_.seconds();
  if (Timeline* timeline = time_->timeline)
    timeline->intervals.push_back({name_, start_seconds_, timeline->clock.seconds() - start_seconds_});
}

void write_timelines(const std::filesystem::path& path, const std::vector<std::vector<Interval>>& ranks) {
  const auto microseconds = [](double seconds) { return std::llround(seconds * 1e6); };
  OutputFile file(path);
  file.write(R"({"traceEvents": [)");
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    // Perfetto takes process 0 for the kernel's idle task.
    const std::string place = fmt::format(R"("pid": {0}, "tid": {0})", rank + 1);
    file.write(fmt::format(R"({}{{"ph": "M", "name": "process_name", {}, "args": {{"name": "rank {}"}}}})",
                           rank == 0 ? "\n" : ",\n", place, rank));
    // An interval ends after those inside it, and has to be listed before them.
    for (const Interval& interval : std::views::reverse(ranks[rank])) {
      const auto start = microseconds(interval.start_seconds);
      file.write(
          fmt::format(",\n"
                      R"({{"ph": "X", "name": "{}", {}, "ts": {}, "dur": {}}})",
                      interval.name, place, start, microseconds(interval.start_seconds + interval.seconds) - start));
    }
  }
  file.write("\n]}\n");
  file.commit();
}

}  // namespace graft
