/// Profiles generated clusters through a simulated network, and prints a line of JSON for each.
///
///   simulate_profiler CLUSTERS LEAST_HOSTS MOST_HOSTS MOST_MILLISECONDS

#include <nlohmann/json.hpp>

#include <iostream>

#include "core/src/util/stopwatch.hpp"
#include "tests/support/simulated_network.hpp"

int main(int argc, char** argv) try {
  constexpr double kNoise = 0.05;
  const std::vector<std::string> arguments(argv, argv + argc);
  const int least = std::stoi(arguments.at(2));
  const int most = std::stoi(arguments.at(3));
  for (int seed = 0; seed < std::stoi(arguments.at(1)); ++seed) {
    const graft::Cluster truth =
        graft::test::generate_sites(seed, least + (seed % (most - least + 1)), std::stod(arguments.at(4)) / 1e3);
    graft::test::SimulatedNetwork network(truth, seed, kNoise);
    const graft::Stopwatch watch;
    const graft::Cluster found = network.profile();
    std::cout << nlohmann::json{{"own_seconds", watch.seconds()},
                                {"network_seconds", network.seconds()},
                                {"ratios", graft::test::rate_ratios(found, truth)}}
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
