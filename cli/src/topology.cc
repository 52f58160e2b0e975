#include "cli/src/topology.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "devices/interface/machine.h"
#include "devices/interface/numa.h"

namespace mirrorfeed::cli {
namespace {

using internal::Concat;
using internal::FormatBytes;
using std::filesystem::path;
using Link = Topology::Link;

// What follows `label` on the first line that has it.
template <typename T = std::string>
std::optional<T> ValueIn(const path& file, std::string_view label = "") {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.find(label);
    if (start == std::string::npos) continue;
    if (T value; std::istringstream(line.substr(start + label.size())) >> value)
      return value;
    break;
  }
  return std::nullopt;
}

// A list such as "0-3,8".
std::set<int> NumbersIn(const path& file, std::string_view label = "") {
  std::set<int> numbers;
  const std::string list = ValueIn(file, label).value_or("");
  for (const auto range : absl::StrSplit(list, ',')) {
    const std::vector<std::string> ends = absl::StrSplit(range, '-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last))
      continue;
    for (int number = first; number <= last; ++number) numbers.insert(number);
  }
  return numbers;
}

int64_t MemoryIn(const path& file) {
  return 1024 * ValueIn<int64_t>(file, "MemTotal:").value_or(0);
}

int64_t CountCores(const path& cpu_folder, const std::set<int>& cpus) {
  std::set<int> first_threads;
  for (const int cpu : cpus) {
    first_threads.insert(ValueIn<int>(cpu_folder / Concat("cpu", cpu) /
                                      "topology/thread_siblings_list")
                             .value_or(cpu));
  }
  return std::ssize(first_threads);
}

// An idle card lowers its current speed, so only the greatest tells anything.
std::optional<Link> LinkOf(const path& device, const char* lanes_file) {
  const Link link = {ValueIn<double>(device / "max_link_speed").value_or(0),
                     ValueIn<int>(device / lanes_file).value_or(0)};
  // Virtual devices give a width of 0, 63 or 255.
  if (link.gigatransfers <= 0 || link.lanes < 1 || link.lanes > 32)
    return std::nullopt;
  return link;
}

// The slowest of the links from the root complex to the device.
std::optional<Link> NarrowestLinkTo(const path& device) {
  std::error_code error;
  std::optional<Link> narrowest;
  for (path hop = std::filesystem::canonical(device, error);;
       hop = hop.parent_path()) {
    const std::optional<Link> link = LinkOf(hop, "current_link_width");
    if (!link) return narrowest;
    if (!narrowest || link->bytes_per_second() < narrowest->bytes_per_second())
      narrowest = link;
  }
}

void AddLimitsOfGpu(const Topology& topology, const Topology::Gpu& gpu,
                    std::vector<std::string>& limits) {
  if (gpu.link && gpu.best_link &&
      gpu.link->bytes_per_second() < gpu.best_link->bytes_per_second()) {
    limits.push_back(Concat(gpu.info.name, " is reached by ",
                            LinkText(*gpu.link), ", but is built for ",
                            LinkText(*gpu.best_link)));
  }
  const auto is_allowed = [&](int cpu) {
    return topology.allowed_cpus.contains(cpu);
  };
  for (const Topology::NumaNode& node : topology.numa_nodes) {
    if (node.id != gpu.numa_node || std::ranges::any_of(node.cpus, is_allowed))
      continue;
    limits.push_back(Concat(gpu.info.name, " is on NUMA node ", node.id,
                            ", where the process may use no CPU, so its steps "
                            "are written across nodes"));
  }
}

}  // namespace

double Link::bytes_per_second() const {
  // Up to PCIe 2.0, 10 bits carry 8; since then, 130 carry about 128.
  return gigatransfers * 1e9 / 8 * lanes *
         (gigatransfers < 8 ? 0.8 : 128.0 / 130);
}

Topology ReadTopology(std::vector<Topology::Gpu> gpus, const path& root) {
  const path system = root / "sys/devices/system";
  const std::string huge_pages =
      ValueIn(root / "sys/kernel/mm/transparent_hugepage/enabled", "[")
          .value_or("");
  std::error_code error;
  Topology topology = {.cpus = NumbersIn(system / "cpu/online"),
                       .allowed_cpus = NumbersIn(root / "proc/self/status",
                                                 "Cpus_allowed_list:"),
                       .memory_bytes = MemoryIn(root / "proc/meminfo"),
                       .cgroup_cpus = internal::CgroupCpuQuota(root),
                       .cgroup_memory_bytes = internal::CgroupMemoryLimit(root),
                       .locked_memory_bytes = ValueIn<int64_t>(
                           root / "proc/self/limits", "Max locked memory"),
                       .huge_pages = huge_pages.substr(0, huge_pages.find(']')),
                       .has_rdma = std::filesystem::directory_iterator(
                                       root / "sys/class/infiniband", error) !=
                                   std::filesystem::directory_iterator(),
                       .gpus = std::move(gpus)};
  // The mask may name CPUs that are not there, or may not be shown.
  std::erase_if(topology.allowed_cpus,
                [&](int cpu) { return !topology.cpus.contains(cpu); });
  if (topology.allowed_cpus.empty()) topology.allowed_cpus = topology.cpus;
  // Version 1 of cgroups spells no limit as a vast one.
  if (topology.cgroup_memory_bytes >= topology.memory_bytes)
    topology.cgroup_memory_bytes.reset();
  topology.cores = CountCores(system / "cpu", topology.cpus);
  for (const int id : NumbersIn(system / "node/online")) {
    const path node = system / Concat("node/node", id);
    topology.numa_nodes.push_back(
        {id, NumbersIn(node / "cpulist"), MemoryIn(node / "meminfo")});
  }
  for (Topology::Gpu& gpu : topology.gpus) {
    const path device =
        root / "sys/bus/pci/devices" / absl::AsciiStrToLower(gpu.bus_id);
    gpu.numa_node = internal::NumaNodeOf(gpu.bus_id, root);
    gpu.best_link = LinkOf(device, "max_link_width");
    if (gpu.best_link) gpu.link = NarrowestLinkTo(device);
  }
  return topology;
}

std::vector<std::string> LimitsOf(const Topology& topology) {
  std::vector<std::string> limits;
  const int64_t allowed = std::ssize(topology.allowed_cpus);
  if (allowed < std::ssize(topology.cpus)) {
    limits.push_back(Concat(
        "the process's affinity allows ", allowed, " of ", topology.cpus.size(),
        " CPUs; taskset, a cpuset or a launcher's binding sets that"));
  }
  if (topology.cgroup_cpus.value_or(allowed) < allowed) {
    limits.push_back(Concat("the cgroup's quota allows the time of ",
                            *topology.cgroup_cpus, " of ", allowed, " CPUs"));
  }
  if (topology.cgroup_memory_bytes) {
    limits.push_back(Concat("the cgroup allows ",
                            FormatBytes(*topology.cgroup_memory_bytes), " of ",
                            FormatBytes(topology.memory_bytes),
                            ", for feeds and cached files together"));
  }
  if (topology.huge_pages == "never")
    limits.emplace_back(
        "transparent huge pages are off, which slows shuffled reads of large "
        "arrays");
  // CUDA pins memory past this limit, so it matters only to the network.
  if (topology.has_rdma && topology.locked_memory_bytes) {
    limits.push_back(Concat("ulimit -l allows ",
                            FormatBytes(*topology.locked_memory_bytes),
                            " of locked memory, which bounds what NCCL and MPI "
                            "can register for RDMA"));
  }
  for (const Topology::Gpu& gpu : topology.gpus)
    AddLimitsOfGpu(topology, gpu, limits);
  return limits;
}

std::string CpuListText(const std::set<int>& cpus) {
  std::vector<std::string> runs;
  for (const int cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      runs.push_back(std::to_string(cpu));
    } else if (!cpus.contains(cpu + 1)) {
      runs.back() += Concat("-", cpu);
    }
  }
  return runs.empty() ? "none" : absl::StrJoin(runs, ",");
}

std::string LinkText(const Link& link) {
  return absl::StrFormat("PCIe %g GT/s x%d", link.gigatransfers, link.lanes);
}

}  // namespace mirrorfeed::cli
