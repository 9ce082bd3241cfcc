#pragma once

#include <span>
#include <string>

#include <graft/core/error.hpp>

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/config/plan_options.hpp"
#include "core/src/util/archive.hpp"

namespace graft {

/// The memory that a model must fit while it is built. The planner can judge a model only once that has been built and
/// traced, so this is what stops one whose parameters alone are too large.
struct ModelMemoryLimit {
  double memory_bytes = kUnlimited;  // for the whole process
  std::string owner;                 // as in "rank 2"

  double parameter_bytes() const;
  /// For a model that has at least so many bytes of parameters.
  InputError refusal(double bytes) const;
};

void fields(auto& archive, MaybeConst<ModelMemoryLimit> auto& self) { archive(self.memory_bytes, self.owner); }

/// Every rank that works holds all parameters: the one with most memory, if the others may be left out.
ModelMemoryLimit memory_limit_in(const Cluster& cluster, const PlanOptions& options);

/// `memory_limit`, or this process's part of its host's free memory if that is less.
ModelMemoryLimit within_host(const ModelMemoryLimit& memory_limit, std::span<const Host> hosts, int rank);

}  // namespace graft
