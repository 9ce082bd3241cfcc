#include "comm/src/mpi/mpi_launch.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

#include "comm/src/transport/torchrun.hpp"

namespace graft {
namespace {

/// The ranks of an mpirun inside an allocation see the step of its daemons, so mpirun's word comes first.
bool is_job_on_one_host() {
  if (const std::int64_t ranks = number_in("OMPI_COMM_WORLD_SIZE"); ranks > 0)
    return number_in("OMPI_COMM_WORLD_LOCAL_SIZE") == ranks;
  return number_in("SLURM_STEP_NUM_NODES") == 1;
}

/// The value that the user has given a parameter of Open MPI. mpirun passes its own options on in the environment.
std::string users_parameter(const std::string& name) {
  if (const char* given = secure_getenv(("OMPI_MCA_" + name).c_str())) return given;
  const char* home = secure_getenv("HOME");
  if (home == nullptr) return "";
  const std::regex assignment(R"(^\s*)" + name + R"(\s*=\s*"?([^\s"]*))");
  std::ifstream file(std::string(home) + "/.openmpi/mca-params.conf");
  std::string value;
  for (std::string line; std::getline(file, line);) {
    if (std::smatch found; std::regex_search(line, found, assignment)) value = found.str(1);
  }
  return value;
}

/// Which components of one of Open MPI's frameworks may be used: those of a list, or after a ^ all but those.
class ComponentChoice {
 public:
  explicit ComponentChoice(std::string framework) : framework_(std::move(framework)) {
    const std::string text = users_parameter(framework_);
    lists_excluded_ = text.empty() || text.starts_with('^');
    std::istringstream list(text.substr(text.starts_with('^') ? 1 : 0));
    for (std::string name; std::getline(list, name, ',');) listed_.push_back(name);
  }

  bool allows(const std::string& component) const {
    return (std::ranges::count(listed_, component) > 0) != lists_excluded_;
  }

  /// Shared memory is `vader` in Open MPI 4, and has both names in 5.
  bool allows_shared_memory() const {
    return lists_excluded_ ? allows("sm") && allows("vader") : allows("sm") || allows("vader");
  }

  /// A list of wanted components stays as it is.
  void exclude(const std::string& components) {
    if (!lists_excluded_) return;
    listed_.emplace_back(components);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the start of MPI, which comes next, changes the environment too
    setenv(("OMPI_MCA_" + framework_).c_str(), fmt::format("^{}", fmt::join(listed_, ",")).c_str(), 1);
  }

 private:
  std::string framework_;
  std::vector<std::string> listed_;
  bool lists_excluded_ = true;
};

}  // namespace

bool has_launcher() {
  if (Torchrun::find()) return false;
  constexpr std::array kMarks{"PMIX_RANK", "OMPI_COMM_WORLD_SIZE", "PMI_RANK", "PMI_SIZE"};
  return std::ranges::any_of(kMarks, [](const char* name) { return secure_getenv(name) != nullptr; }) ||
         number_in("SLURM_STEP_NUM_TASKS") > 1;
}

void keep_local_job_off_networks() {
  if (!is_job_on_one_host()) return;
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);  // NOLINT(concurrency-mt-unsafe): as for Open MPI's parameters

  ComponentChoice byte_transfer("btl");
  ComponentChoice messaging("pml");
  // A user who has ruled out Open MPI's own way through shared memory needs one of the others.
  if (!byte_transfer.allows_shared_memory() || !messaging.allows("ob1")) return;
  // Limiting TCP to loopback would not do, as it binds every address whatever btl_tcp_if_include says.
  byte_transfer.exclude(std::string("tcp,") + kNetworkComponents);
  messaging.exclude("ucx,yalla");
  ComponentChoice("mtl").exclude("ofi,psm,psm2,portals4");
  ComponentChoice("osc").exclude("ucx");
  ComponentChoice("coll").exclude("ucc,hcoll");
}

}  // namespace graft
