#include <memory>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "devices/interface/nccl_api.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::shared_ptr<NcclApi>> LoadNcclLibrary() {
  return FailedPrecondition(
      "collectives among GPUs need NCCL, and nccl.h was not found when "
      "mirrorfeed was built");
}

}  // namespace mirrorfeed::internal
