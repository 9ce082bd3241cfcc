#include <graft/comm/process.hpp>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include <graft/comm/control.hpp>
#include <graft/core/ids.hpp>

namespace graft {
namespace {

int status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : kFailureStatus;
}

}  // namespace

int run_reported(const std::function<void()>& work, const Explain& explain) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("graft", std::make_shared<spdlog::sinks::stderr_sink_mt>()));
  spdlog::set_pattern("%n: %l: %v");
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    spdlog::error("{}", explain(error));
    return status_of(error);
  }
}

int run_job(double timeout_seconds, const std::function<void(Transport&)>& work, const Explain& explain) {
  int status = 0;
  const auto connect_and_work = [&] {
    const auto transport = connect_mpi(timeout_seconds);
    try {
      if (transport->size() > kMaxRanks) {
        throw AgreedError(fmt::format("the job has {} ranks and Graft takes {}; use fewer, with more threads each",
                                      transport->size(), kMaxRanks),
                          kBadInputStatus);
      }
      work(*transport);
    } catch (const AgreedError& error) {
      if (transport->rank() == 0) spdlog::error("{}", error.what());
      status = error.status();
    } catch (const std::exception& error) {
      transport->abort(status_of(error), fmt::format("rank {}: {}", transport->rank(), explain(error)));
    }
  };
  const int failure = run_reported(connect_and_work, explain);
  return std::max(status, failure);
}

}  // namespace graft
