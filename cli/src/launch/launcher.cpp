#include "cli/src/launch/launcher.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <regex>

#include "cli/src/commands/doctor.hpp"
#include "cli/src/launch/mpirun_line.hpp"
#include "cli/src/launch/survey.hpp"
#include "comm/src/failure/stop_signals.hpp"
#include "comm/src/process/process.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/util/stopwatch.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// A job is given up when it has failed so often in a row, each time so soon, and with no host lost.
constexpr int kMostQuickFailures = 3;
constexpr double kQuickSeconds = 300;

void check_options(const LaunchOptions& options) {
  for (const std::string& host : options.hosts) {
    if (std::regex_match(host, std::regex(R"(\w[\w.-]*)"))) continue;
    throw InputError(
        fmt::format("--hosts has {}; give names or IPv4 addresses, a host twice for two ranks, and any "
                    "user or port in ~/.ssh/config",
                    quote(host)));
  }
  if (options.restarts && options.arguments.front() != "train")
    throw InputError("--restart resumes a training; leave it out, or put train after --");
  if (secure_getenv("PMIX_RANK") != nullptr) throw InputError("graft launch starts mpirun itself; run it without");
}

class Launcher {
 public:
  explicit Launcher(const LaunchOptions& options) : options_(&options), settings_(find_mpirun(options.mpirun)) {
    settings_.hosts = options.hosts;
    settings_.ssh = options.ssh;
    settings_.ssh.insert(settings_.ssh.end(), {"-o", "BatchMode=yes", "-o", "ConnectTimeout=10"});
  }

  int run() {
    check_hosts(false);
    for (int quick_failures = 0;;) {
      const Words line = mpirun_line(settings_, program());
      fmt::print("{}\n", command_text(line));
      std::fflush(stdout);
      if (options_->only_shows) return 0;
      const Stopwatch watch;
      const int status = supervise(line);
      // Another try would not mend bad input.
      if (!options_->restarts || status == 0 || status == kBadInputStatus || was_told_to_stop_) return status;
      const std::size_t ranks = settings_.hosts.size();
      const bool was_quick = watch.seconds() < kQuickSeconds;
      check_hosts(true);
      quick_failures = was_quick && settings_.hosts.size() == ranks ? quick_failures + 1 : 0;
      if (quick_failures == kMostQuickFailures) {
        spdlog::error("the job has failed {} times in a row with all hosts answering; see above", quick_failures);
        return status;
      }
      spdlog::warn("the job has failed; resuming on {} of {} ranks", settings_.hosts.size(), options_->hosts.size());
    }
  }

 private:
  /// Each time all hosts are asked, so one that is back takes part again.
  void check_hosts(bool may_lose_some) {
    std::vector<HostReport> reports = survey_hosts(options_->hosts, settings_.ssh);
    settings_.hosts = options_->hosts;
    for (const HostReport& report : reports) {
      if (report.fault.empty()) continue;
      // The first has the data and the checkpoints.
      if (!may_lose_some || &report == reports.data()) throw InputError(report.name + " " + report.fault);
      spdlog::warn("{} is left out, as it {}", report.name, report.fault);
      std::erase(settings_.hosts, report.name);
    }
    std::erase_if(reports, [](const HostReport& report) { return !report.fault.empty(); });
    for (const HostReport& report : reports) {
      if (const std::string exposure = exposure_of(report.nics); !exposure.empty() && !options_->has_firewall)
        throw InputError(report.name + " " + exposure);
    }
    settings_.networks = choose_networks(reports, options_->networks);
    // Ranks on one host need no network, and would listen on all of them if they were given one.
    if (std::ranges::all_of(reports, &HostReport::is_local)) settings_.networks.clear();
    settings_.nics = nics_on(settings_.networks, reports);
    settings_.leaves_transport_open = options_->networks.empty() && std::ranges::all_of(reports, &HostReport::has_rdma);
  }

  Words program() const {
    Words words{own_program()};
    words.insert(words.end(), options_->arguments.begin(), options_->arguments.end());
    if (options_->has_firewall && options_->arguments == Words{"doctor"}) words.emplace_back("--firewall");
    if (options_->restarts) words.emplace_back("train.resume=true");
    // A cluster file or a stored plan describes all hosts, so neither is used while one is missing.
    if (settings_.hosts != options_->hosts) words.insert(words.end(), {"cluster=measure", "plan.path="});
    return words;
  }

  /// Told to end, mpirun leaves the ranks no time to save. So a training is asked to pause, and is ended only at a
  /// second request.
  int supervise(const Words& line) {
    static std::atomic<int> terminations;
    static std::atomic<int> last_signal;
    listen_for_pause();
    for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
      const auto former = std::signal(number, [](int received) {
        last_signal = received;
        ++terminations;
      });
      if (former == SIG_IGN && number == SIGHUP) std::signal(number, SIG_IGN);  // as under nohup
    }
    Child job(line, Child::kShown);
    const bool can_pause = options_->arguments.front() == "train";
    std::optional<int> status;
    for (int passed_on = 0, paused = 0; !(status = job.wait(0.1));) {
      if (stop_request().signal == SIGUSR1 && paused++ == 0) job.signal(SIGUSR1);
      if (terminations == passed_on) continue;
      const bool pauses = can_pause && passed_on == 0;
      if (pauses) spdlog::warn("the job will save and stop after this epoch; a second signal ends it at once");
      job.signal(pauses ? SIGUSR1 : SIGTERM);
      passed_on = terminations;
    }
    for (const int number : {SIGTERM, SIGINT}) std::signal(number, SIG_DFL);
    was_told_to_stop_ = terminations > 0 || stop_request().signal != 0;
    return terminations > 0 ? 128 + last_signal : *status;
  }

  const LaunchOptions* options_;
  MpirunSettings settings_;
  bool was_told_to_stop_ = false;
};

}  // namespace

int launch_command(const LaunchOptions& options) {
  int status = 0;
  const int failure = run_reported([&] {
    check_options(options);
    status = Launcher(options).run();
  });
  return failure != 0 ? failure : status;
}

}  // namespace graft
