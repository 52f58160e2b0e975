// The command line.

#ifndef MIRRORFEED_CLI_SRC_FLAGS_H_
#define MIRRORFEED_CLI_SRC_FLAGS_H_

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
  kExplain,
  kInspect,
  kDevices,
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
  std::optional<int64_t> replicas;
  std::optional<int64_t> threads;
  std::vector<std::string> devices;
  std::optional<Path> path;
  std::optional<int64_t> workers;
  std::optional<int64_t> worker_index;
};

absl::StatusOr<Flags> ParseFlags(int argc, const char* const* argv);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_SRC_FLAGS_H_
