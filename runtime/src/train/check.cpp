#include <graft/runtime/check.hpp>

#include <spdlog/fmt/fmt.h>

#include "core/src/config/config_file.hpp"
#include "datasets/src/readers/generate.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/train/observation.hpp"

namespace graft {

CheckResult check_model(const ModelFactory& factory, const CheckOptions& options) {
  std::string plan = "on 1 rank";
  try {
    Config config;
    config.model.layers = 3;
    config.model.hidden = 24;
    apply_overrides(config, options.overrides, {});
    const ObservedJob job{{.factory = factory}, awkward_dataset};
    const Observation alone = observe(job, config, 1);
    for (const int ranks : options.ranks) {
      if (ranks < 1 || ranks > kMaxListedRanks)
        return {false, fmt::format("a rank count is {}; expected 1 to {}", ranks, kMaxListedRanks)};
      for (const bool replicate : {true, false}) {
        plan = fmt::format("on {} ranks {} replicas", ranks, replicate ? "with" : "without");
        config.plan.replicate = replicate;
        const std::string difference =
            first_difference(alone, observe(job, config, ranks), options.tolerance, "one rank");
        if (difference.empty()) continue;
        return {false, fmt::format("{}: {}; look for randomness, or an operation across rows, that is not Graft's",
                                   plan, difference)};
      }
    }
    return {true, fmt::format("the scores and {} gradients agree on {} plans", alone.gradients.size(),
                              2 * options.ranks.size())};
  } catch (const std::exception& error) {
    return {false, fmt::format("{}: {}", plan, message_of(error))};
  }
}

}  // namespace graft
