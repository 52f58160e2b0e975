#ifndef MIRRORFEED_RUNTIME_SRC_EXECUTOR_MACHINE_H_
#define MIRRORFEED_RUNTIME_SRC_EXECUTOR_MACHINE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace mirrorfeed::internal {

// The CPUs that the process may use, by its affinity and its cgroup's quota.
// Older versions of oneTBB ignore the quota.
int AvailableCpus();

// An equal share of the machine's memory, or the cgroup's limit if that is
// less.
int64_t AvailableMemory(int64_t processes);

std::string HostName();

// The tightest of the process's cgroups and their parents; CPUs are rounded up.
// `root` is where /proc and /sys are.
std::optional<int64_t> CgroupCpuQuota(const std::filesystem::path& root);
std::optional<int64_t> CgroupMemoryLimit(const std::filesystem::path& root);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_EXECUTOR_MACHINE_H_
