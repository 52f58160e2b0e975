// What `mirrorfeed devices` tells.

#ifndef MIRRORFEED_CLI_DEVICES_H_
#define MIRRORFEED_CLI_DEVICES_H_

#include <ostream>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/src/topology.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::cli {

struct Machine {
  DeviceInfo host;
  // What a strategy takes by default.
  int threads = 0;
  // Why there is no GPU, if there is none.
  absl::Status gpus;
  Topology topology;
};

absl::StatusOr<Machine> FindMachine();

// A line for the host and for each GPU.
void PrintDevices(const Machine& machine, std::ostream& out);
void PrintMachine(const Machine& machine, std::ostream& out);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_DEVICES_H_
