#include "runtime/src/job/job_start.hpp"

#include <c10/util/Exception.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <optional>

#include <graft/gloo/gloo.hpp>

#include "comm/src/process/process.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/util/buffer.hpp"
#include "partition/src/plan/plan_files.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/weights_file.hpp"

namespace graft {
namespace {

std::vector<std::string> model_types_of(const JobArguments& arguments) {
  std::vector<std::string> types = model_types();
  if (arguments.has_given_model) types.emplace_back(kGivenModel);
  return types;
}

Config read_settings(const JobArguments& arguments) {
  const std::vector<std::string> types = model_types_of(arguments);
  if (arguments.may_name_a_run) {
    if (auto config = read_run_config(arguments.config, arguments.overrides, types)) return *config;
  }
  if (!arguments.arrays.empty()) return read_config(arguments.arrays, arguments.overrides, types);
  if (!arguments.config.empty()) return read_config(arguments.config, arguments.overrides, types);
  Config config;
  apply_overrides(config, arguments.overrides, types);
  return config;
}

/// None where the file is absent, or at fault; rank 0 reports that once the ranks are connected.
std::optional<Config> try_settings(const JobArguments& arguments) {
  try {
    return read_settings(arguments);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// The first message of a job, whose form all versions share.
void require_same_program(Transport& transport, const std::string& command) {
  const std::vector<std::string> programs =
      all_gather(transport, fmt::format("{} of Graft {}", command, GRAFT_VERSION));
  const auto other =
      std::ranges::find_if(programs, [&](const std::string& program) { return program != programs.front(); });
  if (other == programs.end()) return;
  throw AgreedError(fmt::format("rank {} runs {} and rank 0 runs {}; start the same on every host",
                                other - programs.begin(), *other, programs.front()),
                    kBadInputStatus);
}

Config share_settings(Transport& transport, const JobArguments& arguments, std::optional<Config> own) {
  // The ranks are compared as they were started, since only rank 0 needs to have the weights.
  Config resolved;
  std::vector<std::string> yamls;
  std::vector<std::string> given;
  agree_with_first(transport, [&] {
    if (!own) own = read_settings(arguments);
    resolved = *own;
    yamls.push_back(to_yaml(resolved));
    if (!resolved.plan.path.empty() && has_earlier_defaults(resolved.plan.path)) take_earlier_defaults(resolved);
    given.assign(resolved.given.begin(), resolved.given.end());
    resolved.model.given_notes = arguments.given_notes;
    inherit_from_weights(resolved);
    yamls.push_back(to_yaml(resolved));
  });
  broadcast(transport, yamls);
  broadcast(transport, given);

  Config config;
  agree(transport, [&] {
    const std::vector<std::string> types = model_types_of(arguments);
    config = parse_config(yamls.front(), types);
    if (transport.rank() != 0) resolved = parse_config(yamls.back(), types);
    if (!own) {
      apply_overrides(own.emplace(config), arguments.overrides, types);
      // Only a rank with the files can tell that this is a run's folder.
      if (own->model.init_from.filename() == config.model.init_from.parent_path().filename())
        own->model.init_from = config.model.init_from;
    }
    if (own->device.size() == 1 && config.device.size() == 1) config.device = own->device;
    config.threads = own->threads;
    const std::map<std::string, std::string> first = in_brief(config);
    for (const auto& [key, here] : in_brief(*own)) {
      if (here == first.at(key) || key == "output") continue;  // only rank 0 writes
      throw InputError(fmt::format("{} is {} here and {} on rank 0; give all ranks the same configuration", key, here,
                                   first.at(key)));
    }
  });
  config.dataset = resolved.dataset;
  config.model = resolved.model;
  config.link = resolved.link;
  config.given = {given.begin(), given.end()};

  const std::vector<DeviceWish> wishes = all_gather(transport, config.device.front());
  if (std::ranges::count(wishes, wishes.front()) != transport.size()) config.device = wishes;
  transport.set_timeout(config.comm.timeout_seconds);
  return config;
}

}  // namespace

std::string message_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory; add ranks, or lower model.hidden";
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr)
    return "its GPU is out of memory; stop other programs on it, add ranks, or lower model.hidden";
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

int run_on_ranks(const std::function<void(Transport&)>& work, double timeout_seconds) {
  register_gloo();
  const int status = run_job(timeout_seconds, work, message_of);

  // The process may go on.
  pool_set_thrifty(false);
  pool_trim();
  return status;
}

int run_configured(const std::string& command, const JobArguments& arguments,
                   const std::function<void(Transport&, const Config&)>& work) {
  const std::optional<Config> own = try_settings(arguments);
  const auto agree_and_work = [&](Transport& transport) {
    require_same_program(transport, command);
    work(transport, share_settings(transport, arguments, own));
  };
  return run_on_ranks(agree_and_work, own ? own->comm.timeout_seconds : kDefaultTimeoutSeconds);
}

Config agree_on_settings(Transport& transport, const std::string& command, const JobArguments& arguments) {
  register_gloo();
  require_same_program(transport, command);
  return share_settings(transport, arguments, std::nullopt);
}

int run_alone(const std::function<void()>& work) { return run_reported(work, message_of); }

}  // namespace graft
