#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

TEST(DeviceName, PrintsWhatItReadsInOneForm) {
  for (const auto& [name, printed] : std::map<std::string, std::string>{
           {"", ""},
           {"/", ""},
           {"/job:w/replica:1/task:2/device:GPU:3",
            "/job:w/replica:1/task:2/device:GPU:3"},
           {"/task:2/job:w", "/job:w/task:2"},
           {"/gpu:007", "/device:GPU:7"},
           {"/GPU:2147483647", "/device:GPU:2147483647"},
           {"/cpu:*", "/device:CPU:*"},
           {"/gpu:1/device:CPU", "/device:CPU:*"},
           {"/device:gpu:0", "/device:gpu:0"},
           {"/device:*:3", ""},
           {"/job:a/job:b", "/job:b"},
           {"/task:1/task:*", ""}}) {
    ASSERT_OK_AND_ASSIGN(const DeviceName parsed, DeviceName::Parse(name));
    EXPECT_EQ(parsed.ToString(), printed) << name;
  }
  EXPECT_EQ(DeviceName::Parse("/device:*:3").value(), DeviceName{.id = 3});
  EXPECT_EQ(DeviceName::Parse("/job:*/replica:*/task:*/device:*:*").value(),
            DeviceName());
}

TEST(DeviceName, RefusesWhatIsMalformed) {
  for (const std::string name : {"gpu:0",
                                 "GPU:0",
                                 "/Gpu:0",
                                 "/tpu:0",
                                 "/gpu",
                                 "/gpu:",
                                 "/gpu:-1",
                                 "/gpu:+1",
                                 "/gpu:0/",
                                 "//gpu:0",
                                 "/gpu: 0",
                                 "/gpu:0 ",
                                 "/job:",
                                 "/job:1a",
                                 "/job:_a",
                                 "/job:a-b",
                                 "/job:a:1",
                                 "/job:**",
                                 "/replica:x",
                                 "/task:1x",
                                 "/device:GPU:",
                                 "/device::0",
                                 "/device:9X:0",
                                 "/device:GPU:0:1",
                                 "/gpu:18446744073709551616",
                                 "/gpu:4294967297",
                                 "/gpu:2147483648"}) {
    EXPECT_TRUE(Fails(DeviceName::Parse(name),
                      absl::StatusCode::kInvalidArgument,
                      {"'" + name + "'", "malformed"}));
  }
}

std::string Core(const std::string& rest) {
  return "/device:TPU_REPLICATED_CORE" + rest;
}

std::string WireOfCore(int64_t core) {
  return OpSharding::Maximal(core).value().ToWire();
}

std::string ShardingOf(const Placement& placement) {
  const auto result = ParseShardingFromDevice(placement, 4);
  if (!result.ok()) return result.status().ToString();
  return result->has_value() ? (*result)->ToString() : "none";
}

TEST(ParseShardingFromDevice, FollowsTheFirstRuleThatApplies) {
  for (const std::string& name : std::vector<std::string>{
           "", "/", "/cpu:0", Core(""), Core(":*"),
           "/device:tpu_replicated_core:1", "/job:REPLICATED_CORE/gpu:1"}) {
    EXPECT_EQ(ShardingOf({name}), "none") << name;
  }
  EXPECT_EQ(ShardingOf({Core(":2")}), "{maximal device=2}");
  EXPECT_EQ(ShardingOf({"/device:REPLICATED_CORE_X:0"}), "{maximal device=0}");
  EXPECT_EQ(ShardingOf({Core(":2"), Core(":1")}), "{maximal device=1}");
  EXPECT_EQ(ShardingOf({"junk", Core(":1")}), "{maximal device=1}");
  EXPECT_EQ(ShardingOf({Core(":2"), "/gpu:0"}), "none");
  EXPECT_EQ(ShardingOf({Core(":9"), "", WireOfCore(7)}), "{maximal device=7}");
  EXPECT_EQ(ShardingOf({"/gpu:0", "", ""}), "{replicated}");
  EXPECT_EQ(ShardingOf({"", "", WireOfCore(1)}), "{maximal device=1}");

  const auto refuses = [](const Placement& placement,
                          const std::string& words) {
    return Fails(ParseShardingFromDevice(placement, 4),
                 absl::StatusCode::kInvalidArgument, {words});
  };
  EXPECT_TRUE(
      refuses({Core(":4")}, "names core 4, but cores_per_replica is 4"));
  EXPECT_TRUE(refuses({Core(":-1")}, "malformed"));
  EXPECT_TRUE(refuses({"junk", "", WireOfCore(1)}, "'junk' is malformed"));
  EXPECT_TRUE(refuses({"junk", "", "\xff"}, "not an OpSharding"));
}

TEST(CopyPlacement, AssignsTheDeviceAndKeepsWhatIsNotGiven) {
  Placement to = {"/gpu:5", "/gpu:6", WireOfCore(3)};
  CopyPlacement({Core(":1")}, to);
  EXPECT_EQ(to.assigned_device, Core(":1"));
  EXPECT_EQ(to.requested_device, "/gpu:5");
  EXPECT_EQ(ShardingOf(to), "{maximal device=3}");
  CopyPlacement({"/gpu:0", "junk", WireOfCore(2)}, to);
  EXPECT_EQ(to.assigned_device, "junk");
  EXPECT_EQ(to.sharding, WireOfCore(2));
  CopyPlacement({}, to);
  EXPECT_EQ(to.assigned_device, "");
}

TEST(DeviceName, IsAcceptedForAStrategy) {
  EXPECT_EQ(MirroredStrategy::Create(
                {.devices = {"/job:w/task:0/device:CPU:0", "/cpu:1"}})
                .value()
                .device(0)
                .name,
            "host");
  EXPECT_TRUE(Fails(MirroredStrategy::Create({.devices = {"/device:TPU:0"}}),
                    absl::StatusCode::kInvalidArgument, {"unknown device"}));
  EXPECT_TRUE(Fails(MirroredStrategy::Create({.devices = {"/gpu:1x"}}),
                    absl::StatusCode::kInvalidArgument, {"malformed at 'x'"}));
}

}  // namespace
}  // namespace mirrorfeed::test
