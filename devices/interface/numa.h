#ifndef MIRRORFEED_DEVICES_NUMA_H_
#define MIRRORFEED_DEVICES_NUMA_H_

#include <filesystem>
#include <optional>
#include <string>

#include "base/interface/buffer.h"

namespace mirrorfeed::internal {

// The node that a PCI device hangs on, if the system says. `root` is where /sys
// is.
std::optional<int> NumaNodeOf(const std::string& pci_bus_id,
                              const std::filesystem::path& root = "/");

// Asks that pages which have not been touched yet come from `node`. Where that
// is refused, as in many containers, they come from anywhere.
void PreferNumaNode(const Buffer& pages, int node);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_NUMA_H_
