// Times restoring far into an epoch: the median of five, and their range.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::bench {
namespace {

constexpr int64_t kBatch = 4096;

// From a state's bytes to the first step, in a feed with other replicas.
absl::Status TimeRestoring(const char* name, const Dataset& data,
                           int64_t steps) {
  MF_ASSIGN_OR_RETURN(
      const auto saver,
      MirroredStrategy::Create({.replicas = 8, .devices = {"host"}}));
  MF_ASSIGN_OR_RETURN(
      const auto restorer,
      MirroredStrategy::Create({.replicas = 1, .devices = {"host"}}));
  const auto first_bytes = [](const Step& step) {
    const TensorView values = step.replica(0)["value"];
    return std::vector(values.bytes(), values.bytes() + 64);
  };
  std::string state;
  std::vector<std::byte> expected;
  {
    MF_ASSIGN_OR_RETURN(Feed feed, saver.Distribute(data));
    for (int64_t step = 0; step < steps; ++step)
      MF_RETURN_IF_ERROR(feed.Next().status());
    MF_ASSIGN_OR_RETURN(state, feed.position().ToBytes());
    expected = first_bytes(*feed.begin());
  }
  std::array<double, 5> milliseconds = {};
  for (double& took : milliseconds) {
    const auto start = std::chrono::steady_clock::now();
    MF_ASSIGN_OR_RETURN(const Position position, Position::FromBytes(state));
    MF_ASSIGN_OR_RETURN(Feed feed,
                        restorer.Distribute(data, {.start = position}));
    MF_ASSIGN_OR_RETURN(const std::optional<Step> step, feed.Next());
    took = std::chrono::duration<double, std::milli>(
               std::chrono::steady_clock::now() - start)
               .count();
    if (!step || step->index() != steps || first_bytes(*step) != expected)
      return absl::DataLossError("the wrong step came");
  }
  std::ranges::sort(milliseconds);
  std::cout << absl::StrFormat(
      "%-24s row %10d  %5d bytes  %7.1f ms (%.1f-%.1f)\n", name, steps * kBatch,
      state.size(), milliseconds[2], milliseconds[0], milliseconds[4]);
  return absl::OkStatus();
}

absl::Status TimeAll() {
  constexpr int64_t kBillion = 1'000'000'000;
  constexpr int64_t kSlices = 2'560'000;
  MF_RETURN_IF_ERROR(
      TimeRestoring("range, global_shuffle",
                    Range(2 * kBillion).GlobalShuffle().Batch(kBatch),
                    kBillion / kBatch + 1));
  MF_ASSIGN_OR_RETURN(const Tensor values,
                      Tensor::Iota(DType::kComplex128, {kSlices, 10, 2}));
  const Dataset slices = FromTensorSlices({{"value", values}});
  MF_RETURN_IF_ERROR(TimeRestoring("slices, global_shuffle",
                                   slices.GlobalShuffle().Batch(kBatch),
                                   kSlices / kBatch - 1));
  return TimeRestoring("slices, shuffle", slices.Shuffle(kSlices).Batch(kBatch),
                       kSlices / kBatch - 1);
}

}  // namespace
}  // namespace mirrorfeed::bench

int main() {
  const absl::Status status = mirrorfeed::bench::TimeAll();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
