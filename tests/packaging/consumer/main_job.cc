// Shuffles an array to four replicas, and counts the rows that arrive once.

#include <algorithm>
#include <complex>
#include <iostream>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"

namespace mf = mirrorfeed;

int main() {
  constexpr int64_t kRows = 25'600;
  const mf::Tensor state =
      mf::Tensor::Iota(mf::DType::kComplex128, {kRows, 10, 2}).value();
  const mf::Dataset data = mf::FromTensorSlices({{"state", state}})
                               .Shuffle(kRows, {.seed = 7})
                               .Batch(4096);
  const auto strategy = mf::MirroredStrategy::Create({.replicas = 4}).value();
  mf::Feed feed = strategy.Distribute(data).value();
  std::vector<int> arrivals(kRows);
  for (const mf::Step& step : feed) {
    const absl::Status status = strategy.Run(step, [&](mf::Replica& replica) {
      const mf::Tensor rows = replica.Read("state").value();
      for (int64_t row = 0; row < replica.rows(); ++row)
        ++arrivals.at(rows.data<std::complex<double>>()[20 * row].real() / 20);
    });
    if (!status.ok()) return 1;
  }
  std::cout << feed.status() << ", " << std::ranges::count(arrivals, 1)
            << " rows arrived once\n";
}
