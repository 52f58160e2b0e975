#ifndef MIRRORFEED_STRATEGY_COLLECTIVES_NCCL_COMMUNICATORS_H_
#define MIRRORFEED_STRATEGY_COLLECTIVES_NCCL_COMMUNICATORS_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "devices/interface/nccl_api.h"

namespace mirrorfeed::internal {

// A worker's ranks of one NCCL job, which are always called together. For one
// thread at a time.
struct NcclCommunicators {
  // Makes the calls as one group, since the ranks may wait for one another.
  absl::Status InGroup(absl::FunctionRef<absl::Status()> calls) const;
  // Whether the last calls are done.
  absl::StatusOr<bool> AreReady() const;

  // Each leaves none. Both wait until the graphs that have captured a
  // collective are destroyed.
  void Close();
  void Abort();

  std::shared_ptr<NcclApi> nccl;
  // One of theirs. NCCL sets the thread's device and puts it back, which would
  // make a context on GPU 0 for a thread that has none.
  DevicePtr device;
  std::vector<ncclComm*> comms = {};
};

// Loads NCCL, and refuses a version that is not safe.
absl::StatusOr<std::shared_ptr<NcclApi>> LoadSafeNccl(Device& device);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_COLLECTIVES_NCCL_COMMUNICATORS_H_
