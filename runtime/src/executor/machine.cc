#include "runtime/src/executor/machine.h"

#include <tbb/info.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/src/arithmetic.h"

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

}  // namespace

int AvailableCpus() {
  const int by_affinity = tbb::info::default_concurrency();
  return static_cast<int>(std::min<int64_t>(
      by_affinity, CgroupCpuQuota("/").value_or(by_affinity)));
}

int64_t AvailableMemory(int64_t processes) {
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(installed / processes,
                  CgroupMemoryLimit("/").value_or(installed));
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
