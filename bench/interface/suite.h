// `mirrorfeed bench`: the ceilings of a machine, and each workload beside them.

#ifndef MIRRORFEED_BENCH_SUITE_H_
#define MIRRORFEED_BENCH_SUITE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/interface/hardware.h"
#include "bench/interface/result.h"

namespace mirrorfeed::bench {

struct SuiteOptions {
  // As in StrategyOptions.
  std::vector<std::string> devices = {"auto"};
  // Rows by name, or by the part before or after its slash; serial shares only
  // by the first two. By default, all.
  std::vector<std::string> rows = {};
  // Of each rank. By default one for each device, and the strategy's threads.
  std::optional<int64_t> replicas = std::nullopt;
  std::optional<int64_t> threads = std::nullopt;

  int rounds = 5;
  // Of a round. By default, all rounds together should take `total_seconds`.
  std::optional<double> seconds = std::nullopt;
  double total_seconds = 30;
  // Multiplies the rows of each source.
  double scale = 1;

  // A folder with Fashion-MNIST's test set, for small-images.
  std::string fashion_mnist = {};
  Hardware hardware = Hardware::Real();
};

// Calls `show` with the results so far whenever they grow. Under MPI all ranks
// call it, and only the first gets results. Stopping is Cancelled.
absl::StatusOr<std::optional<Results>> RunSuite(
    const SuiteOptions& options, const std::stop_token& stop,
    const std::function<void(const Results&)>& show);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_SUITE_H_
