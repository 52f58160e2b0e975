// What `mirrorfeed bench` has found. Plain values.

#ifndef MIRRORFEED_BENCH_RESULT_H_
#define MIRRORFEED_BENCH_RESULT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mirrorfeed::bench {

// A figure over the rounds.
struct Summary {
  double median = 0;
  double min = 0;
  double max = 0;
};

// What the hardware does with no feed.
struct Ceiling {
  std::string name;
  double bytes_per_second = 0;
  bool checked = false;
};

struct Row {
  std::string name;
  // Different cards, of all ranks; 0 on the host.
  int64_t gpus = 0;
  int64_t ranks = 1;
  int64_t replicas = 1;
  // Of each rank.
  int64_t threads = 0;

  // Both are in `unit`, and are medians.
  double rate = 0;
  double ceiling = 0;
  std::string unit = "rows/s";
  // The bytes that one of those delivers.
  int64_t unit_bytes = 0;
  std::string ceiling_name;
  // The rate over the ceiling, within each round.
  Summary ratio;
  // The rate over that of the first row of this name, on fewer GPUs or threads.
  std::optional<double> scaling;

  // In Next, on the slowest rank.
  double median_wait_seconds = 0;
  double p99_wait_seconds = 0;
  double first_step_seconds = 0;
  std::string settings;

  // Whether it and its ceiling have delivered exactly their source.
  bool checked = false;
};

// How a feed's CPU time divides among its threads. docs/reference/bench.md has
// the method.
struct SerialShare {
  struct Part {
    // The name of the thread. Empty if the feed has no such thread.
    std::string thread;
    // Of `cpu_seconds`.
    double share = 0;
  };

  std::string name;
  int64_t replicas = 0;
  int64_t devices = 0;
  int64_t threads = 0;

  // What was delivered, and the CPU time of all the feed's threads meanwhile.
  int64_t rows = 0;
  double cpu_seconds = 0;
  // The single-purpose thread with the most work that only it can do.
  Part serial;
  // The one with the most CPU time, with the tasks that it ran for a worker.
  Part busiest;
  // The busiest of the pool that reads files.
  Part reader;

  std::string settings;
  // Whether an epoch of this feed has delivered exactly its source.
  bool checked = false;
};

struct Method {
  int rounds = 0;
  double seconds = 0;
  // Of each source's rows.
  double scale = 1;
  int64_t ranks = 1;
};

struct Results {
  Method method;
  // Of mirrorfeed, and of CUDA and NCCL where they are used.
  std::string versions;
  std::vector<Ceiling> ceilings;
  std::vector<Row> rows;
  std::vector<SerialShare> serial_shares;
  // A sentence for each thing that was left out or needs care.
  std::vector<std::string> notes;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_RESULT_H_
