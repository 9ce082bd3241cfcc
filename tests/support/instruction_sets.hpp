#pragma once

#include <gtest/gtest.h>
#include <omp.h>

#include "core/src/kernels/targets.hpp"

// After targets.hpp.
#include <hwy/targets.h>

namespace graft::test {

/// A suite of kernels runs each test on every instruction set that this machine has, with three threads.
class OnInstructionSet : public testing::TestWithParam<std::int64_t> {
 public:
  static auto all() { return testing::ValuesIn(hwy::SupportedAndGeneratedTargets()); }
  static std::string name(const testing::TestParamInfo<std::int64_t>& entry) { return hwy::TargetName(entry.param); }

 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam());
    omp_set_num_threads(3);
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

}  // namespace graft::test
