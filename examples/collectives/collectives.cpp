// The collectives as a library, without LibTorch: each rank gives as many values as its number plus one.
//   mpirun -np 4 collectives [cluster.yaml]

#include <iostream>
#include <numeric>

#include <graft/comm/communicator.hpp>

namespace {

void work(graft::Communicator& ranks) {
  std::vector<std::int64_t> counts(ranks.size());
  std::iota(counts.begin(), counts.end(), 1);
  std::vector gathered(std::reduce(counts.begin(), counts.end()), static_cast<float>(ranks.rank()));
  std::vector sums(1'000'000, static_cast<float>(ranks.rank()));

  const graft::Request summing = ranks.all_reduce(sums);  // it goes on meanwhile
  ranks.all_gather(gathered, counts).wait();
  summing.wait();
  if (ranks.rank() != 0) return;

  std::cout << ranks.islands().size() << " islands; sum " << sums.back() << "; gathered";
  for (const float value : gathered) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) { return graft::run_communicator({.cluster = argc > 1 ? argv[1] : ""}, work); }
