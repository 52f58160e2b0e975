#include "bridges/src/rank_device.h"

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/choose_devices.h"
#include "strategy/interface/cluster/launcher_variables.h"

namespace mirrorfeed::internal {

absl::Status CheckRankHasDevice(const std::vector<std::string>& devices,
                                const std::shared_ptr<CudaApi>& cuda) {
  // A local rank does not divide a list.
  const bool is_list = devices.size() > 1;
  if (!is_list && ReadLocalRank().value_or(LocalRank()).index)
    return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(const std::vector<DevicePtr> chosen,
                      ChooseDevices(devices, cuda));
  if (chosen.size() == 1) return absl::OkStatus();
  return InvalidArgument("every rank would take the first of ", chosen.size(),
                         " GPUs; name this rank's in options.device",
                         is_list ? "" : ", or set LOCAL_RANK");
}

}  // namespace mirrorfeed::internal
