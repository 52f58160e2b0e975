#include <iostream>

#include "mirrorfeed/mirrorfeed.h"

namespace mf = mirrorfeed;

int main() {  // Learns the mean of 0 … 9999 by gradient descent.
  const mf::Tensor x = mf::Tensor::Iota(mf::DType::kFloat32, {10'000}).value();
  const mf::Dataset data =
      mf::FromTensorSlices({{"x", x}}).Shuffle(10'000, {.seed = 7}).Batch(100);
  const auto strategy =
      mf::MirroredStrategy::Create({.replicas = 4, .devices = {"host"}})
          .value();
  mf::Feed feed = strategy.Distribute(data).value();
  double mean = 0;
  for (const mf::Step& step : feed) {
    double gradient = 0;
    const absl::Status status = strategy.Run(step, [&](mf::Replica& replica) {
      for (float value : replica["x"].values<float>()) gradient += mean - value;
    });
    if (!status.ok()) return 1;
    mean -= gradient / step.global_rows() / (step.index() + 1);
  }
  std::cout << feed.status() << ", mean " << mean << '\n';
}
