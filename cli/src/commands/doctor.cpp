#include "cli/src/commands/doctor.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <torch/version.h>

#include <algorithm>
#include <atomic>
#include <ranges>
#include <thread>

#include "comm/src/mpi/mpi_wire.hpp"
#include "comm/src/probe/profiler.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "partition/src/mapping/metis.hpp"
#include "runtime/src/device/gpu/self_test.hpp"
#include "runtime/src/device/process_settings.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/output/console.hpp"

namespace graft {
namespace {

constexpr double kReachSeconds = 4;  // soon after, MPI itself may give up on a connection
constexpr const char* kNetworkRemedy =
    "open the firewall between them, check that their MTUs agree, and name a network that all hosts share with --mca "
    "btl_tcp_if_include";
constexpr double kLeastMemoryBytes = 2 * kProcessBytes;

struct Findings {
  std::string version;
  std::string device;
  int threads = 0;
  std::vector<int> unreached;  // the peers from which nothing came
  std::vector<std::string> gpu_faults;
  std::vector<std::string> gpus;  // that passed
  std::string exposure;
};

void fields(auto& archive, MaybeConst<Findings> auto& self) {
  archive(self.version, self.device, self.threads, self.unreached, self.gpu_faults, self.gpus, self.exposure);
}

/// Sends one chunk to every peer, which also shows up a path that drops large packets.
std::vector<int> find_unreached(Transport& transport) {
  struct Probe {
    explicit Probe(int ranks) : heard(ranks), bytes((ranks + 1) * kChunkBytes) {}
    std::vector<std::atomic<bool>> heard;
    std::vector<std::byte> bytes;
  };

  const auto probe = std::make_shared<Probe>(transport.size());  // the callbacks keep it, as some may never run
  std::vector<int> peers = other_ranks(std::array<int, 1>{transport.rank()}, transport.size());
  barrier(transport);
  for (const int peer : peers) {
    transport.receive(Rank{peer}, Transport::kProbeTag,
                      std::span(probe->bytes).subspan(peer * kChunkBytes, kChunkBytes),
                      [probe, peer] { probe->heard[peer] = true; });
    transport.send(Rank{peer}, Transport::kProbeTag, std::span(probe->bytes).last(kChunkBytes), [probe] {});
  }
  for (const Stopwatch watch; !peers.empty() && watch.seconds() < kReachSeconds;
       std::this_thread::sleep_for(std::chrono::milliseconds(5)))
    std::erase_if(peers, [&](int peer) { return probe->heard[peer].load(); });
  return peers;
}

/// The first rank that sees a GPU checks every kernel on it.
void examine_gpus(Transport& transport, std::span<const Host> hosts, Findings& findings) {
  const std::vector<std::vector<GpuInfo>> seen = all_gather(transport, list_gpus());
  const int rank = transport.rank();
  for (const GpuInfo& gpu : seen[rank]) {
    const bool taken = std::ranges::any_of(std::views::iota(0, rank), [&](int other) {
      return hosts[other].name == hosts[rank].name && std::ranges::count(seen[other], gpu.id, &GpuInfo::id) > 0;
    });
    if (taken) continue;
    const std::string name = fmt::format("cuda:{} ({})", gpu.index, gpu.name);
    try {
      if (!gpu.fault.empty()) throw std::runtime_error(gpu.fault);
      const auto device = make_gpu_device(gpu);
      const double free_mib = device->gpu()->free_bytes() / kMebibyte;
      const std::vector<std::string> faults = test_kernels(*device, true);
      if (!faults.empty())
        throw std::runtime_error(fmt::format("{}. Try another driver or GPU", fmt::join(faults, "; ")));
      findings.gpus.push_back(fmt::format("{}, {:.0f} MiB free: all kernels match the reference", name, free_mib));
    } catch (const std::exception& error) {
      findings.gpu_faults.push_back(fmt::format("cannot use {}: {}", name, message_of(error)));
    }
  }
  if (cuda_version().empty() && std::filesystem::exists("/dev/nvidiactl"))
    findings.gpus.emplace_back("an NVIDIA driver, and a build without CUDA; ./dev build cuda would use its GPUs");
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

/// What all ranks should have in common. A rank with a GPU may well have another LibTorch.
std::string libraries_text() { return fmt::format("graft {}\n{}", GRAFT_VERSION, mpi_version()); }

struct Diagnosis {
  std::string table = "rank  host                  version       device        threads  free memory  reaches\n";
  std::vector<std::string> gpus;
  std::vector<std::string> faults;
  std::vector<std::string> advice;
};

Diagnosis diagnose(std::span<const Host> hosts, std::span<const Findings> findings) {
  Diagnosis result;
  for (int rank = 0; rank < count_of(hosts); ++rank) {
    const Findings& own = findings[rank];
    const Host& host = hosts[rank];
    const double memory = fair_memory(hosts, rank);
    const auto note = [&](std::vector<std::string>& list, const std::string& text) {
      list.push_back(fmt::format("rank {} on {} {}", rank, host.name, text));
    };
    result.table += fmt::format("{:>4}  {:<20}  {:<12}  {:<12} {:>8} {:>8.0f} MiB  {} of {}\n", rank, host.name,
                                first_line(own.version), own.device, own.threads, memory / kMebibyte,
                                hosts.size() - 1 - own.unreached.size(), hosts.size() - 1);
    if (first_line(own.version) != first_line(findings.front().version)) {
      note(result.faults, fmt::format("runs {} and rank 0 runs {}; install the same version on every host",
                                      first_line(own.version), first_line(findings.front().version)));
    } else if (own.version != findings.front().version) {
      note(result.advice,
           "has another MPI than rank 0; compare graft --version there, and use the same MPI everywhere");
    }
    if (!own.unreached.empty()) {
      note(result.faults, fmt::format("heard nothing from rank {} in {} s; {}", fmt::join(own.unreached, ", "),
                                      kReachSeconds, kNetworkRemedy));
    }
    if (!own.exposure.empty()) note(result.faults, own.exposure);
    for (const std::string& gpu : own.gpus) note(result.gpus, "has " + gpu);
    for (const std::string& fault : own.gpu_faults) note(result.faults, fault);
    if (memory < kLeastMemoryBytes)
      note(result.faults, fmt::format("has {:.0f} MiB free; free or allow more memory, or start fewer ranks there",
                                      memory / kMebibyte));
    if (bound_to_one_core(hosts, rank))
      note(result.advice, fmt::format("is bound to one of {} CPUs; run mpirun with --bind-to none", host.machine_cpus));
    const auto neighbours = std::ranges::count(hosts, host.name, &Host::name);
    if (neighbours > host.machine_cpus && &*std::ranges::find(hosts, host.name, &Host::name) == &host)
      note(result.advice, fmt::format("is one of {} ranks on {} CPUs; start one rank on each host, with --map-by node",
                                      neighbours, host.machine_cpus));
    if (own.device.find("AVX") == std::string::npos)
      note(result.advice, "has no AVX2, so it is slow; keep plan.drop_ranks on, or leave it out");
  }
  return result;
}

}  // namespace

std::string version_text() {
  return fmt::format("{}\nLibTorch {}\n{}\n{}", libraries_text(), TORCH_VERSION, metis_version(),
                     cuda_version().empty() ? "no CUDA" : cuda_version());
}

std::string exposure_of(std::span<const Nic> nics) {
  const auto open = std::ranges::find_if(nics, [](const Nic& nic) { return nic.address.is_public(); });
  if (open == nics.end()) return "";
  return fmt::format(
      "has the public address {} on {}, and launchers and Open MPI listen on every address, without authentication, "
      "whichever network is chosen; block incoming TCP there, and then add --firewall",
      open->address.text(), open->name);
}

void examine(Transport& transport, bool has_firewall) {
  const std::vector<Host> hosts = gather_hosts(transport);
  if (transport.rank() == 0) {
    print(version_text() + "\n\n");
    if (transport.size() > 1 && !Torchrun::find())
      print(fmt::format("Trying every pair. If MPI ends the job here and names two hosts, {}.\n\n", kNetworkRemedy));
  }

  Findings found{libraries_text(), cpu_device().name(), choose_threads(hosts, transport.rank()),
                 find_unreached(transport)};
  examine_gpus(transport, hosts, found);
  if (!has_firewall && transport.size() > 1) found.exposure = exposure_of(list_nics());
  const std::vector<Findings> findings = all_gather(transport, found);
  const Diagnosis diagnosis = diagnose(hosts, findings);
  if (transport.rank() == 0) {
    std::string text = diagnosis.table + "\n";
    for (const std::string& gpu : diagnosis.gpus) text += "GPU: " + gpu + "\n";
    for (const std::string& fault : diagnosis.faults) text += "Fault: " + fault + "\n";
    for (const std::string& advice : diagnosis.advice) text += "Advice: " + advice + "\n";
    print(text + (diagnosis.faults.empty() ? "Ready to train.\n" : ""));
  }

  if (diagnosis.faults.empty()) return;
  barrier(transport);
  // MPI cannot end in order while a message is stuck.
  if (std::ranges::any_of(findings, [](const Findings& own) { return !own.unreached.empty(); }))
    transport.abort(kFailureStatus, "");
  throw AgreedError("the cluster is not ready; see the faults above", kFailureStatus);
}

}  // namespace graft
