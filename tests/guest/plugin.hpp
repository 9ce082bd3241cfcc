#pragma once

#include <string>
#include <vector>

/// A shared library that has Graft inside it.
namespace graft::test {

int run_graft(const std::vector<std::string>& arguments);

/// Sums a 1 from each rank. The result is negative after an error.
float count_ranks();

/// Returns the exit status of a job whose work throws.
int fail_in_a_job();

}  // namespace graft::test
