#ifndef MIRRORFEED_DEVICES_MACHINE_H_
#define MIRRORFEED_DEVICES_MACHINE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace mirrorfeed::internal {

// The processes of one job that share what this one has, itself included.
struct HostSharing {
  int64_t of_machine = 1;
  // Of its cgroup's limits, as in one container.
  int64_t of_cgroup = 1;
  // The CPUs that those of the machine have together, if that is known.
  std::optional<int64_t> cpus = std::nullopt;
};

// Its equal share of the CPUs and of its cgroup's quota, within its affinity.
// Older versions of oneTBB ignore the quota.
int AvailableCpus(const HostSharing& sharing = {},
                  const std::filesystem::path& root = "/");

// Its equal share of the machine's memory, or of its cgroup's limit if that is
// less.
int64_t AvailableMemory(const HostSharing& sharing,
                        const std::filesystem::path& root = "/");

// Those of its affinity, and how many its parent's has.
std::vector<int> AllowedCpus();
std::optional<int64_t> CpusOfParent();

std::string HostName();
// The same in all containers of a machine.
std::string BootId();

// The tightest of the process's cgroups and their parents; CPUs are rounded up.
// `root` is where /proc and /sys are.
std::optional<int64_t> CgroupCpuQuota(const std::filesystem::path& root);
std::optional<int64_t> CgroupMemoryLimit(const std::filesystem::path& root);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_MACHINE_H_
