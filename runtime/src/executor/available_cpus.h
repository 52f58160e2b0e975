#ifndef MIRRORFEED_RUNTIME_SRC_EXECUTOR_AVAILABLE_CPUS_H_
#define MIRRORFEED_RUNTIME_SRC_EXECUTOR_AVAILABLE_CPUS_H_

#include <filesystem>
#include <optional>

namespace mirrorfeed::internal {

// The CPUs that the process may use, by its affinity and its cgroup's quota.
// Older versions of oneTBB ignore the quota.
int AvailableCpus();

// The tightest CPU quota of the process's cgroups and their parents, rounded
// up. `root` is where /proc and /sys are.
std::optional<int> CgroupCpuQuota(const std::filesystem::path& root);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_EXECUTOR_AVAILABLE_CPUS_H_
