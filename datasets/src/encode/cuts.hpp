#pragma once

#include <array>
#include <vector>

#include "datasets/src/data/read_request.hpp"

/// Splitting rows by a key, such as their time. All lists of keys here are in rising order.
namespace graft {

/// The keys from which on rows are for validation, and for the test.
using Cuts = std::array<double, 2>;

inline Split split_at(const Cuts& cuts, double key) {
  return key < cuts[0] ? kTrain : (key < cuts[1] ? kValidation : kTest);
}

Cuts cuts_by_share(const std::vector<double>& keys, const SplitOptions& options);

/// The nearest cuts that leave no split empty. With too few different keys for that, the validation goes without.
Cuts with_no_split_empty(Cuts cuts, std::vector<double> keys, const SplitOptions& options);

/// Those of dataset.split.val_from and test_from, and by the shares where those are not set. Throws InputError for one
/// that cannot be compared with the `times`.
Cuts cuts_in_time(const std::vector<double>& times, const ReadRequest& request);

}  // namespace graft
