#include "runtime/src/executor/available_cpus.h"

#include <tbb/info.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/src/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

// No quota is spelled "max" in version 2 of cgroups, and -1 in version 1.
std::optional<int> QuotaOf(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream limit(group / "cpu.max"); limit) {
    limit >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(CeilDivide(quota, period));
}

}  // namespace

int AvailableCpus() {
  const int by_affinity = tbb::info::default_concurrency();
  return std::min(by_affinity, CgroupCpuQuota("/").value_or(by_affinity));
}

std::optional<int> CgroupCpuQuota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  const auto consider = [&](const std::filesystem::path& group) {
    const std::optional<int> quota = QuotaOf(group);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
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

}  // namespace mirrorfeed::internal
