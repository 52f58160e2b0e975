// The machine as this process finds it, and what in it holds a feed back.

#ifndef MIRRORFEED_CLI_TOPOLOGY_H_
#define MIRRORFEED_CLI_TOPOLOGY_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mirrorfeed/strategy.h"

namespace mirrorfeed::cli {

// What the system does not tell is left empty.
struct Topology {
  struct NumaNode {
    int id = 0;
    std::set<int> cpus;
    int64_t memory_bytes = 0;
  };
  struct Link {
    // In each direction, as rated.
    double bytes_per_second() const;

    double gigatransfers = 0;
    int lanes = 0;
  };
  struct Gpu {
    DeviceInfo info;
    std::string bus_id;
    std::optional<int> numa_node = std::nullopt;
    // What the card can do, and what the way to it allows.
    std::optional<Link> best_link = std::nullopt;
    std::optional<Link> link = std::nullopt;
  };

  std::set<int> cpus;
  // Those of the process's affinity.
  std::set<int> allowed_cpus;
  int64_t cores = 0;
  std::vector<NumaNode> numa_nodes;
  int64_t memory_bytes = 0;
  std::optional<int64_t> cgroup_cpus;
  std::optional<int64_t> cgroup_memory_bytes;
  // None if there is no limit.
  std::optional<int64_t> locked_memory_bytes;
  // "always", "madvise" or "never".
  std::string huge_pages;
  bool has_rdma = false;
  std::vector<Gpu> gpus;
};

// Each of `gpus` has its info and bus id. `root` is where /proc and /sys are.
Topology ReadTopology(std::vector<Topology::Gpu> gpus,
                      const std::filesystem::path& root = "/");

// A sentence for each setting that keeps a feed from part of the machine.
std::vector<std::string> LimitsOf(const Topology& topology);

// Such as "0-3,8" and "PCIe 16 GT/s x16".
std::string CpuListText(const std::set<int>& cpus);
std::string LinkText(const Topology::Link& link);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_TOPOLOGY_H_
