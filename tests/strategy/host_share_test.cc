// Workers on one host divide its GPUs, CPUs and memory.

#include "strategy/src/cluster/host_share.h"

#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "strategy/interface/create_strategy.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/strategy/thread_cluster.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {
namespace {

class OnOneHost : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kFakeCuda); }

  std::shared_ptr<internal::StrategyState> Under(
      const std::map<std::string, std::string>& variables) const {
    for (const auto& [name, value] : variables)
      setenv(name.c_str(), value.c_str(), 1);
    auto state = internal::CreateStrategyState({}, devices_);
    for (const auto& [name, value] : variables) unsetenv(name.c_str());
    return state.value();
  }

  static std::vector<int> GpusOf(const internal::StrategyState& state) {
    std::vector<int> gpus;
    for (const auto& group : state.groups)
      gpus.push_back(group.device->info().ordinal);
    return gpus;
  }

  // The second of the four tasks on the third node.
  std::map<std::string, std::string> srun_ = {
      {"SLURM_STEP_NUM_TASKS", "20"},
      {"SLURM_STEP_TASKS_PER_NODE", "8(x2),4"},
      {"SLURM_NODEID", "2"},
      {"SLURM_PROCID", "17"},
      {"SLURM_LOCALID", "1"}};
  const int64_t memory_ = internal::AvailableMemory({});
};

TEST_F(OnOneHost, TasksOfSrunDivideTheirNode) {
  const auto state = Under(srun_);
  EXPECT_EQ(GpusOf(*state), (std::vector{2, 3}));
  EXPECT_EQ(state->share_of_memory, memory_ / 4);
}

TEST_F(OnOneHost, TasksWithGpusOfTheirOwnUseAllOfThemAndShareTheRest) {
  srun_["SLURM_GPUS_PER_TASK"] = "h100:2";
  EXPECT_EQ(GpusOf(*Under(srun_)), (std::vector{2, 3})) << "it sees them all";
  devices_.resize(2);
  const auto state = Under(srun_);
  EXPECT_EQ(GpusOf(*state), (std::vector{0, 1}));
  EXPECT_EQ(state->share_of_memory, memory_ / 4);
}

TEST_F(OnOneHost, ChildrenOfTorchrunDivideItByTheirOwnRanks) {
  const auto state = Under({{"OMPI_COMM_WORLD_SIZE", "2"},
                            {"OMPI_COMM_WORLD_RANK", "1"},
                            {"OMPI_COMM_WORLD_LOCAL_SIZE", "1"},
                            {"OMPI_COMM_WORLD_LOCAL_RANK", "0"},
                            {"WORLD_SIZE", "16"},
                            {"RANK", "13"},
                            {"LOCAL_WORLD_SIZE", "8"},
                            {"LOCAL_RANK", "5"}});
  EXPECT_EQ(state->worker.index, 13);
  EXPECT_EQ(GpusOf(*state), std::vector{5});
  EXPECT_EQ(state->share_of_memory, memory_ / 8);
}

TEST_F(OnOneHost, WorkersOfAClusterThatSeeOneGpuEachShareTheRest) {
  RunWorkers(4, [&](internal::Launch launch) {
    const internal::DevicePtr own = devices_[launch.worker.index];
    const auto state =
        internal::CreateStrategyState({}, {own}, std::move(launch)).value();
    EXPECT_EQ(state->share_of_memory, memory_ / 4);
    EXPECT_EQ(state->executor->threads(),
              std::max(internal::AvailableCpus() / 4, 1));
  });
}

TEST(HostSharing, DivideTheLimitsOfTheirContainer) {
  const ScratchFolder root;
  root.Write("proc/self/cgroup", "0::/\n");
  root.Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.Write("sys/fs/cgroup/memory.max", "8000000\n");
  const internal::HostSharing together = {.of_cgroup = 8};
  EXPECT_EQ(internal::AvailableCpus(together, root.path()), 1);
  EXPECT_EQ(internal::AvailableMemory(together, root.path()), 1'000'000);
  EXPECT_EQ(internal::AvailableCpus({}, root.path()),
            std::min<int>(8, std::ssize(internal::AllowedCpus())));
  const internal::HostSharing apart = {.of_machine = 8};
  EXPECT_EQ(internal::AvailableMemory(apart, root.path()), 8'000'000);
}

}  // namespace
}  // namespace mirrorfeed::test
