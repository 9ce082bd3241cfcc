// The partitioner as a library, without LibTorch or MPI: draws a grid, with each vertex as its rank.
//   partitioner [cluster.yaml]
#include <iostream>

#include <graft/partition/partitioner.hpp>

int main(int argc, char** argv) {
  constexpr std::int64_t kRows = 24;
  constexpr std::int64_t kColumns = 72;
  std::vector<std::int64_t> sources;
  std::vector<std::int64_t> targets;
  const auto join = [&](std::int64_t a, std::int64_t b) {
    sources.insert(sources.end(), {a, b});
    targets.insert(targets.end(), {b, a});
  };
  for (std::int64_t vertex = 0; vertex < kRows * kColumns; ++vertex) {
    if (vertex % kColumns > 0) join(vertex, vertex - 1);
    if (vertex >= kColumns) join(vertex, vertex - kColumns);
  }

  try {
    const graft::Partition partition = graft::partition_graph({.vertices = kRows * kColumns,
                                                               .sources = sources,
                                                               .targets = targets,
                                                               .cluster = argc > 1 ? argv[1] : "",
                                                               .parts = argc > 1 ? 0 : 4});
    for (std::int64_t vertex = 0; const int rank : partition.owners)
      std::cout << rank << (++vertex % kColumns == 0 ? "\n" : "");
    std::cout << "predicted epoch: " << partition.predicted_epoch_seconds << " s\n";
  } catch (const graft::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
