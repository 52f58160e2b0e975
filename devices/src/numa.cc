#include "devices/interface/numa.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <vector>

#include "absl/strings/ascii.h"

namespace mirrorfeed::internal {

std::optional<int> NumaNodeOf(const std::string& pci_bus_id,
                              const std::filesystem::path& root) {
  std::ifstream file(root / "sys/bus/pci/devices" /
                     absl::AsciiStrToLower(pci_bus_id) / "numa_node");
  int node = 0;
  if (file >> node && node >= 0) return node;
  return std::nullopt;
}

void PreferNumaNode(const Buffer& pages, int node) {
  std::vector<uint64_t> mask(node / 64 + 1);
  mask.back() = uint64_t{1} << (node % 64);
  // The kernel reads one bit fewer than it is told.
  syscall(SYS_mbind, pages.data(), pages.size(), MPOL_PREFERRED, mask.data(),
          64 * mask.size() + 1, 0);
}

}  // namespace mirrorfeed::internal
