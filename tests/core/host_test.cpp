#include "core/src/cluster/host.hpp"
#include "tests/support/files.hpp"

namespace graft::test {
namespace {

using Limits = WithFolder;

TEST_F(Limits, ComeFromTheTightestCgroupV2Ancestor) {
  write("proc/self/cgroup", "0::/job/rank\n");
  write("proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable: 8000000 kB\n");
  write("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  write("sys/fs/cgroup/job/memory.max", "1000000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 300000\nfile 500000\n");
  write("sys/fs/cgroup/job/rank/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/job/rank/memory.max", "max\n");
  const Host host = inspect_host(folder());
  EXPECT_EQ(host.quota_cores.amount, 1.5);
  EXPECT_EQ(fair_memory(std::vector{host}, 0), 700000);
}

TEST_F(Limits, ComeFromCgroupV1) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/rank\n");
  write("proc/meminfo", "MemAvailable: 2 kB\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/rank/cpu.cfs_quota_us", "5000\n");
  write("sys/fs/cgroup/cpu,cpuacct/rank/cpu.cfs_period_us", "20000\n");
  const Host host = inspect_host(folder());
  EXPECT_EQ(host.quota_cores.amount, 0.25);
  EXPECT_EQ(fair_memory(std::vector{host, host}, 0), 1024);
}

Host unbound(const std::string& name, Limit quota = {}) { return {name, {0, 1, 2, 3, 4, 5, 6, 7}, 8, 8, quota}; }

TEST(Threads, ShareTheHostAndFollowTheQuota) {
  const std::vector hosts{
      unbound("a"),       unbound("a"), unbound("b"), unbound("c", {2.5}), Host{"d", {0, 1, 2, 3}, 4, 2},
      unbound("e", {0.1})};
  const std::vector expected{4, 4, 8, 3, 2, 1};
  for (int rank = 0; rank < 6; ++rank) EXPECT_EQ(fair_threads(hosts, rank), expected[rank]) << rank;
}

TEST(Threads, AQuotaIsSharedOnlyWithinItsCgroup) {
  EXPECT_EQ(fair_threads(std::vector{unbound("a", {4, 1}), unbound("a", {4, 2})}, 0), 4);
  EXPECT_EQ(fair_threads(std::vector{unbound("a", {4, 1}), unbound("a", {4, 1})}, 0), 2);
}

TEST(Hosts, OfTheSameNameAreToldApart) {
  std::vector<Host> hosts{
      {.name = "vm", .identity = "x"}, {.name = "vm", .identity = "y"}, {.name = "vm", .identity = "x"}};
  make_names_distinct(hosts);
  EXPECT_NE(hosts[0].name, hosts[1].name);
  EXPECT_EQ(hosts[0].name, hosts[2].name);
}

TEST(Threads, BindingIsReportedOnlyWhereCoresLieIdle) {
  EXPECT_TRUE(bound_to_one_core(std::vector{Host{"a", {0}, 8, 1}, Host{"a", {1}, 8, 1}}, 0));
  EXPECT_FALSE(bound_to_one_core(std::vector{Host{"a", {0}, 2, 1}, Host{"a", {1}, 2, 1}}, 0));
  EXPECT_FALSE(bound_to_one_core(std::vector{Host{"a", {0}, 8, 1, {0.5}}}, 0));
  EXPECT_FALSE(bound_to_one_core(std::vector{unbound("a")}, 0));
}

}  // namespace
}  // namespace graft::test
