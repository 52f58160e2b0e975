#include "devices/interface/machine.h"

#include <sched.h>
#include <tbb/info.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

// No quota is spelled "max" in version 2 of cgroups, and -1 in version 1.
std::optional<int64_t> QuotaOf(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream limit(group / "cpu.max"); limit) {
    limit >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return CeilDivide(quota, period);
}

std::optional<int64_t> MemoryLimitOf(const std::filesystem::path& group) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; std::ifstream(group / name) >> bytes && bytes > 0)
      return bytes;
  }
  return std::nullopt;
}

template <typename LimitOf>
std::optional<int64_t> Tightest(const std::filesystem::path& root,
                                LimitOf limit_of) {
  std::optional<int64_t> tightest;
  const auto consider = [&](const std::filesystem::path& group) {
    const std::optional<int64_t> limit = limit_of(group);
    if (limit && (!tightest || *limit < *tightest)) tightest = limit;
  };
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "id:controllers:/path". The controllers name the hierarchy's folder, and
    // are empty in version 2.
    const std::vector<std::string> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    std::filesystem::path group = root / "sys/fs/cgroup" / parts[1];
    consider(group);
    for (const auto& name : std::filesystem::path(parts[2]).relative_path()) {
      consider(group /= name);
    }
  }
  return tightest;
}

// Empty if it cannot be asked.
std::vector<int> AffinityOf(pid_t process) {
  constexpr int kMaxCpus = 8 * CPU_SETSIZE;
  std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> mask = {};
  std::vector<int> cpus;
  if (sched_getaffinity(process, sizeof(mask), mask.data()) != 0) return cpus;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

int AvailableCpus(const HostSharing& sharing,
                  const std::filesystem::path& root) {
  const int64_t online = sysconf(_SC_NPROCESSORS_ONLN);
  const int64_t together = std::min(online, sharing.cpus.value_or(online));
  int64_t cpus = std::min<int64_t>(tbb::info::default_concurrency(),
                                   together / sharing.of_machine);
  if (const std::optional<int64_t> quota = CgroupCpuQuota(root))
    cpus = std::min(cpus, *quota / sharing.of_cgroup);
  return static_cast<int>(std::max<int64_t>(cpus, 1));
}

int64_t AvailableMemory(const HostSharing& sharing,
                        const std::filesystem::path& root) {
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(
      installed / sharing.of_machine,
      CgroupMemoryLimit(root).value_or(installed) / sharing.of_cgroup);
}

std::vector<int> AllowedCpus() { return AffinityOf(getpid()); }

std::optional<int64_t> CpusOfParent() {
  const std::vector<int> cpus = AffinityOf(getppid());
  if (cpus.empty()) return std::nullopt;
  return std::ssize(cpus);
}

std::string BootId() {
  std::string id;
  return std::ifstream("/proc/sys/kernel/random/boot_id") >> id ? id
                                                                : HostName();
}

std::string HostName() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<int64_t> CgroupCpuQuota(const std::filesystem::path& root) {
  return Tightest(root, QuotaOf);
}

std::optional<int64_t> CgroupMemoryLimit(const std::filesystem::path& root) {
  return Tightest(root, MemoryLimitOf);
}

}  // namespace mirrorfeed::internal
