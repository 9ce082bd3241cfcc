#pragma once

#include "partition/src/migration/migration.hpp"

namespace graft {

/// Decides what each rank computes and sends in every step, for one ownership.
Migration migrate(const Demand& demand, const Owners& owners, const Policy& policy);

}  // namespace graft
