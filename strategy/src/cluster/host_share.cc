#include "strategy/src/cluster/host_share.h"

#include <algorithm>
#include <set>
#include <string>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

absl::StatusOr<HostShare> HostShare::Ask(
    Channel& channel, const std::vector<DevicePtr>& devices) {
  // Containers on one machine have its boot id, and names of their own.
  const std::string machine = BootId();
  const std::string container = HostName();
  std::string bus_ids;
  for (const DevicePtr& device : devices)
    bus_ids += Concat(" ", device->bus_id());
  const std::vector<int> own_cpus = AllowedCpus();
  State own;
  for (const std::string& text : {machine, container, bus_ids}) own.Write(text);
  own.Write(std::ssize(own_cpus));
  for (const int cpu : own_cpus) own.Write(int64_t{cpu});
  MF_ASSIGN_OR_RETURN(
      const std::vector<std::string> all,
      channel.Gather(std::string(own.bytes()), "the other workers' hosts"));

  HostShare share = {.among_devices = {.count = 0},
                     .sharing = {.of_machine = 0, .of_cgroup = 0}};
  std::set<int64_t> cpus;
  for (int worker = 0; worker < channel.size(); ++worker) {
    StateReader other(all[worker]);
    if (other.ReadBytes() != machine) continue;
    const bool shares_container = other.ReadBytes() == container;
    const bool shares_devices =
        other.ReadBytes() == bus_ids && shares_container;
    for (int64_t left = other.ReadInt(); left > 0; --left)
      cpus.insert(other.ReadInt());
    ++share.sharing.of_machine;
    if (shares_container) ++share.sharing.of_cgroup;
    if (shares_devices) ++share.among_devices.count;
    if (shares_devices && worker < channel.rank()) ++share.among_devices.index;
  }
  share.sharing.cpus = std::ssize(cpus);
  return share;
}

HostShare HostShare::Infer(const LocalRank& local,
                           const std::vector<DevicePtr>& devices) {
  if (!local.index) return {};
  // Some launchers set only the local rank, and start a process for each GPU.
  const int64_t count =
      local.count.value_or(std::max(std::ssize(devices), *local.index + 1));
  const int64_t all = count * local.launchers;
  HostShare share = {
      .sharing = {.of_machine = all, .of_cgroup = all, .cpus = local.cpus}};
  // A launcher has the CPUs of all its workers, even if it binds each to a
  // part.
  if (const auto of_launcher = CpusOfParent();
      of_launcher && !local.cpus && all > 1)
    share.sharing.cpus = *of_launcher * local.launchers;
  if (local.gpus_each != std::ssize(devices))
    share.among_devices = {count, *local.index};
  return share;
}

std::vector<DevicePtr> HostShare::OwnPartOf(
    const std::vector<DevicePtr>& devices) const {
  const int64_t each =
      std::max<int64_t>(std::ssize(devices) / among_devices.count, 1);
  const auto first =
      devices.begin() + among_devices.index * each % std::ssize(devices);
  return {first, first + each};
}

}  // namespace mirrorfeed::internal
