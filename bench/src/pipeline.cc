// Times one epoch of a pipeline file, from before it is loaded, and prints
// JSON. With --check it also sums all values as unsigned integers, and the
// CRC-32s of all strings. --check-words sums 64-bit words of any dtype instead.
//
//   pipeline_bench [--check | --check-words] FILE [WORKERS WORKER_INDEX]

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "base/interface/checksum.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::bench {
namespace {

enum class Check : uint8_t { kNothing, kValues, kWords };

uint64_t Sum(const TensorView& values, Check check) {
  uint64_t sum = 0;
  if (values.dtype() == DType::kString) {
    for (const std::string_view text : values.values<std::string_view>())
      sum += internal::Checksum(text);
    return sum;
  }
  const int64_t size = check == Check::kWords
                           ? 8
                           : std::min<int64_t>(DTypeSize(values.dtype()), 8);
  for (int64_t at = 0; at + size <= values.byte_size(); at += size) {
    uint64_t value = 0;
    std::memcpy(&value, values.bytes() + at, size);
    sum += value;
  }
  return sum;
}

// getrusage would count the memory of the process that started this one.
int64_t PeakMemory() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  int64_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes << 10;
}

absl::Status TimeEpoch(std::span<const std::string> arguments, Check check) {
  const auto start = std::chrono::steady_clock::now();
  const auto seconds = [start] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start)
        .count();
  };
  MF_ASSIGN_OR_RETURN(PipelineFile file, LoadPipelineFile(arguments[0]));
  if (arguments.size() == 3) {
    file.strategy.workers = std::stoll(arguments[1]);
    file.strategy.worker_index = std::stoll(arguments[2]);
  }
  file.strategy.devices = {"host"};
  file.feed.prefetch_next_epoch = false;
  MF_ASSIGN_OR_RETURN(const auto strategy,
                      MirroredStrategy::Create(file.strategy));
  MF_ASSIGN_OR_RETURN(Feed feed, strategy.Distribute(file.data, file.feed));
  const ElementSpec checked =
      check != Check::kNothing ? file.data.element_spec() : ElementSpec();
  int64_t rows = 0;
  uint64_t sum = 0;
  std::vector<double> waits;
  double asked = 0;
  for (const Step& step : feed) {
    waits.push_back(seconds() - asked);
    for (int replica = 0; replica < strategy.replicas(); ++replica) {
      rows += step.replica(replica).rows();
      for (const FieldSpec& field : checked)
        sum += Sum(step.replica(replica)[field.name], check);
    }
    asked = seconds();
  }
  MF_RETURN_IF_ERROR(feed.status());
  if (waits.empty()) return absl::InvalidArgumentError("it has no step");
  const double first = waits[0];
  std::ranges::sort(waits);
  std::cout << absl::StreamFormat(
      R"({"rows": %d, "seconds": %g, "first_step": %g, "median_wait": %g, )"
      R"("p99_wait": %g, "sum": %d, "peak_bytes": %d})"
      "\n",
      rows, asked, first, waits[waits.size() / 2],
      waits[waits.size() * 99 / 100], sum, PeakMemory());
  return absl::OkStatus();
}

}  // namespace
}  // namespace mirrorfeed::bench

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  using mirrorfeed::bench::Check;
  Check check = Check::kNothing;
  if (std::erase(arguments, "--check") > 0) check = Check::kValues;
  if (std::erase(arguments, "--check-words") > 0) check = Check::kWords;
  const absl::Status status =
      arguments.empty() ? absl::InvalidArgumentError(
                              "usage: pipeline_bench [--check | --check-words] "
                              "FILE [WORKERS WORKER_INDEX]")
                        : mirrorfeed::bench::TimeEpoch(arguments, check);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
