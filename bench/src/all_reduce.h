// All-reduce through the strategy, beside NCCL called directly. Each call is
// followed by a wait, as in a training step.

#ifndef MIRRORFEED_BENCH_ALL_REDUCE_H_
#define MIRRORFEED_BENCH_ALL_REDUCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "bench/interface/hardware.h"
#include "bench/interface/result.h"
#include "bench/src/ranks.h"
#include "bench/src/rounds.h"

namespace mirrorfeed::bench {

// All ranks make every call together.
class AllReduceBench {
 public:
  // Connects the group's GPUs. NCCL must be there on all ranks.
  AllReduceBench(const Hardware& hardware, const Ranks& ranks,
                 const Group& group);
  AllReduceBench(const AllReduceBench&) = delete;
  AllReduceBench& operator=(const AllReduceBench&) = delete;
  ~AllReduceBench();

  Row Measure(int64_t bytes, const Method& method) const;

 private:
  using Call = absl::Status (AllReduceBench::*)(const PerReplica&) const;

  absl::Status ThroughStrategy(const PerReplica& values) const;
  absl::Status Directly(const PerReplica& values) const;
  // Checks a call's sums, and then keeps its tensors to time it on.
  Contender Enter(const char* name, Call call, int64_t bytes) const;

  const Ranks& ranks_;
  const Group group_;
  // All are empty on a rank that sits out.
  std::vector<internal::DevicePtr> devices_;
  std::shared_ptr<internal::NcclApi> nccl_;
  std::vector<ncclComm*> comms_;
  std::optional<MirroredStrategy> strategy_;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_ALL_REDUCE_H_
