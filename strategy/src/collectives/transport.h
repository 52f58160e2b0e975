// How collectives get from one device to another.

#ifndef MIRRORFEED_STRATEGY_COLLECTIVES_TRANSPORT_H_
#define MIRRORFEED_STRATEGY_COLLECTIVES_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "strategy/src/cluster/cluster.h"

namespace mirrorfeed::internal {

// One collective, in place, on a tensor of each of this worker's ranks.
struct Exchange {
  DType dtype = DType::kUInt8;
  int64_t count = 0;
  // It is a broadcast from that rank, or else an all-reduce.
  std::optional<int> root = std::nullopt;
  ReduceOp op = ReduceOp::kSum;
  absl::InlinedVector<std::byte*, 8> data = {};
  // Not for the transport to apply, but workers must agree on these too.
  DType given_as = DType::kUInt8;
  double divisor = 1;
};

// A device, and the stream that its collectives are ordered on.
struct Rank {
  DevicePtr device;
  Stream* stream;
};

// For one thread at a time.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual absl::Status Run(std::span<const Exchange> exchanges) = 0;
};

using TransportOr = absl::StatusOr<std::unique_ptr<Transport>>;

// Among the workers' hosts. It waits for the stream, and then for the others.
std::unique_ptr<Transport> MakeHostTransport(const Rank& rank,
                                             std::unique_ptr<Channel> channel);

struct NcclSettings {
  // Every worker has as many.
  std::vector<Rank> ranks;
  // Those of the ranks, and the worker's others, by ordinal.
  std::vector<DevicePtr> all_devices = {};
  // Null if the ranks of this worker are all.
  std::unique_ptr<Channel> channel = nullptr;
  // The trainer's own, one for each of `ranks`; and whose they are.
  std::vector<ncclComm*> communicators = {};
  int64_t workers = 1;
  int64_t worker_index = 0;
  Clock::duration time_limit = {};
};

// It raises `abort_signal` on an error or a stall, and aborts when anybody has.
TransportOr MakeNcclTransport(NcclSettings settings, AbortSignal& abort_signal);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_COLLECTIVES_TRANSPORT_H_
