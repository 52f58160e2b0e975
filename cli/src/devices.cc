#include "cli/src/devices.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/built_with.h"
#include "strategy/interface/choose_devices.h"

namespace mirrorfeed::cli {
namespace {

using internal::FormatBytes;

void PrintDevice(const DeviceInfo& device, std::ostream& out) {
  out << absl::StrFormat("%-8s %s, %s\n", device.name, device.model,
                         FormatBytes(device.memory_bytes));
}

void PrintTopology(const Topology& topology, std::ostream& out) {
  out << "cpus: " << topology.cpus.size() << " on " << topology.cores
      << (topology.cores == 1 ? " core" : " cores")
      << ", of which the process may use " << CpuListText(topology.allowed_cpus)
      << '\n';
  for (const Topology::NumaNode& node : topology.numa_nodes) {
    out << "numa node " << node.id << ": cpus " << CpuListText(node.cpus)
        << ", " << FormatBytes(node.memory_bytes) << '\n';
  }
  for (const Topology::Gpu& gpu : topology.gpus) {
    out << gpu.info.name << ": bus " << gpu.bus_id;
    if (gpu.numa_node) out << ", numa node " << *gpu.numa_node;
    if (gpu.link) {
      out << absl::StrFormat(", %s (rated %.1f GB/s)", LinkText(*gpu.link),
                             gpu.link->bytes_per_second() / 1e9);
    }
    out << '\n';
  }
  const auto size_text = [](std::optional<int64_t> bytes) {
    return bytes ? FormatBytes(*bytes) : "no limit";
  };
  out << "cgroup cpus: "
      << (topology.cgroup_cpus ? std::to_string(*topology.cgroup_cpus)
                               : "no limit")
      << "\ncgroup memory: " << size_text(topology.cgroup_memory_bytes)
      << "\nlocked memory: " << size_text(topology.locked_memory_bytes)
      << "\nhuge pages: "
      << (topology.huge_pages.empty() ? "unknown" : topology.huge_pages)
      << '\n';
}

}  // namespace

absl::StatusOr<Machine> FindMachine() {
  MF_ASSIGN_OR_RETURN(
      const auto host,
      MirroredStrategy::Create({.devices = {"host"}, .workers = 1}));
  const auto found = internal::ChooseDevices({"cuda"}, internal::CudaRuntime());
  std::vector<Topology::Gpu> gpus;
  if (found.ok()) {
    for (const internal::DevicePtr& gpu : *found)
      gpus.push_back({gpu->info(), gpu->bus_id()});
  }
  return Machine{host.device(0), host.threads(), found.status(),
                 ReadTopology(std::move(gpus))};
}

void PrintDevices(const Machine& machine, std::ostream& out) {
  PrintDevice(machine.host, out);
  for (const Topology::Gpu& gpu : machine.topology.gpus)
    PrintDevice(gpu.info, out);
}

void PrintMachine(const Machine& machine, std::ostream& out) {
  PrintDevices(machine, out);
  out << "\nthreads: " << machine.threads
      << "\nbuilt in: " << (internal::BuiltWithCuda() ? "host, cuda" : "host")
      << (internal::BuiltWithMpi() ? ", mpi" : "") << "\nauto chooses: ";
  if (machine.gpus.ok()) {
    out << "cuda\n\n";
  } else {
    // GPUs that are out of order are never replaced by the host.
    out << (absl::IsFailedPrecondition(machine.gpus) ? "host" : "nothing")
        << " (" << machine.gpus.message() << ")\n\n";
  }
  PrintTopology(machine.topology, out);
  const std::vector<std::string> limits = LimitsOf(machine.topology);
  out << "\nlimits:" << (limits.empty() ? " none found\n" : "\n");
  for (const std::string& limit : limits) out << "  " << limit << '\n';
}

}  // namespace mirrorfeed::cli
