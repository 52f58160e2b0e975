// What `mirrorfeed devices` makes of machines that this one is not.

#include "cli/src/topology.h"

#include <filesystem>
#include <sstream>
#include <string>

#include "cli/src/devices.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Two sockets of two cores, and a GPU behind a bridge on the second.
class TopologyTest : public testing::Test {
 protected:
  TopologyTest() {
    const std::string system = "sys/devices/system/";
    root_.Write(system + "cpu/online", "0-7\n");
    for (int cpu = 0; cpu < 8; ++cpu) {
      root_.Write(
          system + "cpu/cpu" + std::to_string(cpu) +
              "/topology/thread_siblings_list",
          std::to_string(cpu % 4) + "," + std::to_string(cpu % 4 + 4) + "\n");
    }
    root_.Write(system + "node/online", "0-1\n");
    root_.Write(system + "node/node0/cpulist", "0-1,4-5\n");
    root_.Write(system + "node/node1/cpulist", "2-3,6-7\n");
    root_.Write(system + "node/node1/meminfo",
                "\nNode 1 MemTotal:  8388608 kB\n");
    root_.Write("proc/meminfo", "MemTotal:  16777216 kB\n");
    root_.Write("proc/self/status",
                "Cpus_allowed:\tffff\nCpus_allowed_list:\t0-15\n");
    root_.Write("proc/self/limits", "Max locked memory  65536  65536  bytes\n");
    root_.Write("proc/self/cgroup", "0::/\n");
    root_.Write("sys/fs/cgroup/memory.max", "9223372036854771712\n");
    root_.Write(kHugePages, "always [madvise] never\n");
    for (const std::string& device : {bridge_, gpu_}) {
      root_.Write(device + "max_link_speed", "16.0 GT/s PCIe\n");
      root_.Write(device + "current_link_speed", "2.5 GT/s PCIe\n");
      root_.Write(device + "max_link_width", "16\n");
      root_.Write(device + "current_link_width", "16\n");
      root_.Write(device + "numa_node", "1\n");
    }
    const std::filesystem::path bus = root_.path() / "sys/bus/pci/devices";
    std::filesystem::create_directories(bus);
    std::filesystem::create_symlink(root_.path() / gpu_, bus / "0000:3b:00.0");
  }

  Topology Read() const {
    return ReadTopology({{{.name = "cuda:0"}, "0000:3B:00.0"}}, root_.path());
  }

  static constexpr char kHugePages[] =
      "sys/kernel/mm/transparent_hugepage/enabled";
  const std::string bridge_ = "sys/devices/pci0000:3a/0000:3a:00.0/";
  const std::string gpu_ = bridge_ + "0000:3b:00.0/";
  test::ScratchFolder root_;
};

TEST_F(TopologyTest, ShowsAMachineThatNothingLimits) {
  std::ostringstream text;
  PrintMachine({.topology = Read()}, text);
  EXPECT_THAT(text.str(), testing::EndsWith(R"(auto chooses: cuda

cpus: 8 on 4 cores, of which the process may use 0-7
numa node 0: cpus 0-1,4-5, 0 bytes
numa node 1: cpus 2-3,6-7, 8.0 GiB
cuda:0: bus 0000:3B:00.0, numa node 1, PCIe 16 GT/s x16 (rated 31.5 GB/s)
cgroup cpus: no limit
cgroup memory: no limit
locked memory: 64.0 KiB
huge pages: madvise

limits: none found
)"));
}

TEST_F(TopologyTest, NamesEachLimit) {
  root_.Write("proc/self/status", "Cpus_allowed_list:\t0-1,4\n");
  root_.Write("sys/fs/cgroup/cpu.max", "200000 100000\n");
  root_.Write("sys/fs/cgroup/memory.max", "1073741824\n");
  root_.Write(kHugePages, "always madvise [never]\n");
  root_.Write("sys/class/infiniband/mlx5_0/node_type", "1: CA\n");
  root_.Write(bridge_ + "max_link_speed", "8.0 GT/s PCIe\n");
  root_.Write(bridge_ + "current_link_width", "4\n");
  EXPECT_THAT(
      LimitsOf(Read()),
      ElementsAre(
          HasSubstr("affinity allows 3 of 8"), HasSubstr("time of 2 of 3"),
          HasSubstr("1.0 GiB of 16.0 GiB"), HasSubstr("huge pages are off"),
          HasSubstr("64.0 KiB of locked memory"),
          HasSubstr("by PCIe 8 GT/s x4, but is built for PCIe 16 GT/s x16"),
          HasSubstr("cuda:0 is on NUMA node 1")));
}

TEST_F(TopologyTest, LeavesOutWhatTheSystemDoesNotTell) {
  root_.Write("proc/self/limits",
              "Max locked memory  unlimited  unlimited  bytes\n");
  root_.Write(gpu_ + "max_link_speed", "Unknown\n");
  EXPECT_EQ(Read().locked_memory_bytes, std::nullopt);
  EXPECT_FALSE(Read().gpus[0].link.has_value());

  std::filesystem::remove_all(root_.path() / "sys");
  std::filesystem::remove_all(root_.path() / "proc");
  EXPECT_EQ(Read().gpus[0].numa_node, std::nullopt);
  EXPECT_THAT(LimitsOf(Read()), IsEmpty());
}

}  // namespace
}  // namespace mirrorfeed::cli
