// One contestant's settings, and their form as words on a command line.

#ifndef MIRRORFEED_BENCH_OPTIONS_H_
#define MIRRORFEED_BENCH_OPTIONS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/interface/hardware.h"

namespace mirrorfeed::bench {

inline constexpr std::string_view kUsage =
    R"(usage: mirrorfeed_bench WORKLOAD [KEY=VALUE ...]

Runs one contestant alone, as for a profiler. bench/compare compares them.

WORKLOAD is slices, slices-batched, cheap-map, small-images, records, tokens,
images, images-recipe or sized-rows.

  contestant=   mirrorfeed (the default), hand-loop or memcpy; for images also
                libjpeg; on a GPU also copy or constant
  seconds=      how long to run; by default 3
  check=        1 to compare an epoch with the source afterwards; only
                bench/compare can check images-recipe
  rows= batch=  by default the workload's
  row_bytes=    for sized-rows; by default 256
  folder=       for records and tokens: where their files are, or are written;
                for images and images-recipe: where bench/photographs.py wrote
                `rows` of them
  threads=      by default the CPUs that the process may use
  variant=      of hand-loop or memcpy, from 0; by default the fastest
  permutes=     1 to have hand-loop compute each epoch's order as it goes

For mirrorfeed:
  stage=        shuffle (the default) or global_shuffle; for cheap-map, built-in
                (the default), value-lambda, row-lambda or ordered-row-lambda
  path=         host (the default), staged or resident
  device=       by default cuda:0, unless the path is host
  decoder=      for images: cpu (the default) or gpu
  replicas=     by default 1
  slots= steps_per_slot=  by default auto
  tune=         1 to sweep those and the threads, and keep the fastest
  workers=      times the first of so many, under DATA; a rate counts all rows
  pause_microseconds=  the trainer's time on the host after each step
  kernel_iterations=   the size of the trainer's kernel for each step
)";

struct Options {
  // A workload's defaults.
  static Options For(const std::string& name);
  // Fills in the defaults, and throws at a word that it does not understand.
  static Options Parse(std::span<char* const> words);

  bool uses_gpu() const { return devices[0] != "host"; }
  int64_t thread_count() const;

  std::string workload;
  std::string contestant = "mirrorfeed";
  std::string stage;
  std::string path = "host";
  std::vector<std::string> devices = {"host"};
  std::string decoder = "cpu";
  std::string folder;
  // A folder with the test set, which small-images then has as its source.
  std::string fashion_mnist;
  int64_t rows = 0;
  int64_t batch = 0;
  int64_t row_bytes = 256;
  // 0 is auto.
  int64_t threads = 0;
  int64_t slots = 0;
  int64_t steps_per_slot = 0;
  int64_t tune = 0;
  int64_t replicas = 1;
  int64_t workers = 1;
  // Without one, it is the first, and runs the others too for its check.
  int64_t worker_index = -1;
  int64_t variant = -1;
  int64_t permutes = 0;
  int64_t pause_microseconds = 0;
  int64_t kernel_iterations = 0;

  // If not, a round may end early where all steps cost the same.
  bool times_whole_epochs = true;
  double seconds = 3;
  int64_t check = 0;
  // Takes commands from bench/compare.
  int64_t serve = 0;

  Hardware hardware = Hardware::Real();
};

int DefaultThreads();

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_OPTIONS_H_
