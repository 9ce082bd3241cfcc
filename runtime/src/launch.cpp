#include "launch.hpp"

#include <c10/util/Exception.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include <graft/comm/control.hpp>

#include "console.hpp"
#include "model_types.hpp"

namespace graft {
namespace {

int status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : kFailureStatus;
}

}  // namespace

std::string message_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory; add ranks, or lower model.hidden";
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

/// An error that all ranks know of is reported once, and they leave in order. Any other ends the job at once, because
/// the other ranks may be waiting for this one.
int run_on_ranks(const std::function<void(Transport&)>& work) {
  int status = 0;
  const int failure = run_alone([&] {
    const auto transport = connect_mpi();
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
      spdlog::error("rank {}: {}", transport->rank(), message_of(error));
      transport->abort(status_of(error));
    }
  });
  return std::max(status, failure);
}

Config share_config(Transport& transport, const JobArguments& arguments) {
  std::string yaml;
  agree_with_first(transport,
                   [&] { yaml = to_yaml(read_config(arguments.config, arguments.overrides, model_types())); });
  broadcast(transport, yaml);
  Config config;
  agree(transport, [&] { config = parse_config(yaml, model_types()); });
  return config;
}

int run_alone(const std::function<void()>& work) {
  start_logging();
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    spdlog::error("{}", message_of(error));
    return status_of(error);
  }
}

}  // namespace graft
