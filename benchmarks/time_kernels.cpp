#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <iostream>
#include <random>
#include <string>

#include "core/src/io/array_file.hpp"
#include "core/src/kernels/aggregate.hpp"
#include "core/src/kernels/product.hpp"
#include "core/src/util/stopwatch.hpp"
#include "datasets/src/data/dataset.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "partition/src/mapping/locality.hpp"
#include "runtime/src/device/device.hpp"

/// Prints one line of JSON for kernels.py. `time_kernels [gpu] GRAPH WIDTH...` times the aggregation, and
/// `time_kernels` alone the product. On a GPU it also times each form, and writes its order as GRAPH-order.npy.
namespace graft {
namespace {

double median_seconds(const auto& work) {
  work();
  std::array<double, 5> seconds{};
  for (double& taken : seconds) {
    const Stopwatch watch;
    work();
    taken = watch.seconds();
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

struct Ones {
  Ones(std::int64_t rows, std::int64_t width)
      : storage(make_buffer<float>(rows * width)), matrix{storage.get(), rows, width} {
    std::ranges::fill(matrix.values(), 1.0F);
  }
  Buffer<float> storage;
  Matrix matrix;
};

nlohmann::json time_aggregation(const Device& timed, std::span<const std::string> arguments) {
  const Csr given = load_dataset({arguments.front()}, Requires::topology).graph;
  const std::vector<Index> order = locality_order(is_symmetrized(given) ? given : symmetrize(given));
  const Csr ordered = induce(given, order);
  if (timed.gpu() != nullptr) write_array(arguments.front() + "-order.npy", 'i', {std::ssize(order)}, order);
  nlohmann::json seconds;
  for (const std::string& width : arguments.subspan(1)) {
    const Ones ones(given.rows(), std::stoi(width));
    const std::unique_ptr<Device> handle = timed.sibling();
    Device& device = *handle;
    const ConstMatrix in = device.resident(ones.matrix);
    const std::shared_ptr<float> out = device.allocate(in.rows * in.width);
    for (const Csr* edges : {&given, &ordered}) {
      Gpu* const gpu = device.gpu();
      const auto aggregate = [&] {
        device.aggregate({edges, in, {out.get(), in.rows, in.width}});
        if (gpu != nullptr) gpu->wait();
      };
      const std::string name = edges == &given ? "as given" : "ordered";
      seconds[name][width] = median_seconds(aggregate);
      if (gpu == nullptr) continue;
      for (const gpu::SumForm form : gpu::kSumForms) {
        gpu->sums().insist_on(form);
        seconds["forms"][name][width].push_back(median_seconds(aggregate));
      }
      gpu->sums().insist_on({});
    }
  }
  return seconds;
}

nlohmann::json time_aggregation(std::span<const std::string> arguments) {
  if (arguments.front() != "gpu") return time_aggregation(cpu_device(), arguments);
  const std::vector<GpuInfo> gpus = list_gpus();
  if (gpus.empty()) throw std::runtime_error("there is no GPU");
  return time_aggregation(*make_gpu_device(gpus.front()), arguments.subspan(1));
}

nlohmann::ordered_json time_products() {
  constexpr std::int64_t kRows = 100'000;
  constexpr std::int64_t kWidth = 256;
  const Ones in(kRows, kWidth);
  const Ones out(kRows, kWidth);
  const PackedMatrix weight = PackedMatrix::of(in.matrix.first(kWidth));
  nlohmann::ordered_json flops;
  for (const unsigned percent : {100, 50, 25, 10}) {
    std::minstd_rand random(percent);
    std::ranges::generate(in.matrix.values(), [&] { return random() % 100 < percent ? 1.0F : 0.0F; });
    const double seconds =
        median_seconds([&] { multiply(std::array{ForwardTerm{{in.matrix}, &weight}}, {}, {kRows}, out.matrix); });
    flops[std::to_string(percent) + "%"] = 2 * kRows * kWidth * kWidth / seconds;
  }
  return flops;
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::cout << (arguments.empty() ? graft::time_products().dump() : graft::time_aggregation(arguments).dump()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
