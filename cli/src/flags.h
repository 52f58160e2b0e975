// The command line.

#ifndef MIRRORFEED_CLI_FLAGS_H_
#define MIRRORFEED_CLI_FLAGS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/feed.h"

namespace mirrorfeed::cli {

enum class Command : uint8_t {
  kRun,
  kDump,
  kPreview,
  kExplain,
  kIndex,
  kStats,
  kSave,
  kInspect,
  kDevices,
  kBench,
  kSchema,
  kPrint
};

struct Flags {
  Command command = Command::kPrint;
  // For kPrint: the help or the version.
  std::string text;

  std::string file;
  bool json = false;
  int64_t epochs = 1;
  std::optional<int64_t> steps;

  // In place of the file's settings.
  std::vector<std::string> overrides;
  std::optional<int64_t> replicas;
  std::optional<int64_t> threads;
  std::vector<std::string> devices;
  std::optional<Path> path;
  std::optional<int64_t> workers;
  std::optional<int64_t> worker_index;
  std::optional<std::chrono::nanoseconds> time_limit;

  std::string restore_state;
  std::string save_state;
  std::optional<int64_t> save_every;

  // For run: a stand-in for a model, and the replica counts to compare.
  std::chrono::nanoseconds step_time = {};
  int64_t all_reduce_bytes = 0;
  std::vector<int64_t> sweep;
  bool profile = false;
  std::string trace;

  // For bench.
  bool quick = false;
  std::vector<std::string> rows;
  std::optional<std::chrono::nanoseconds> round_time;
  std::string fashion_mnist;

  // For stats.
  std::vector<std::string> fields;
  std::optional<int64_t> axis;
  std::optional<int64_t> max_rows;

  // For dump and preview: where to begin.
  std::optional<int64_t> in_epoch;
  std::optional<int64_t> step;
  // For dump.
  bool sources = false;

  // For save, which has `out` too.
  std::optional<DType> dtype;
  bool overwrite = false;
  std::string run;

  // For preview. Without a field, it finds one.
  std::string out;
  std::string field;
  int64_t columns = 8;
};

absl::StatusOr<Flags> ParseFlags(int argc, const char* const* argv);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_FLAGS_H_
