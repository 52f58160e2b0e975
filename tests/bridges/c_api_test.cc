#include "mirrorfeed/c_api.h"

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "mirrorfeed/dlpack.h"
#include "tests/strategy/require_gpu.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::HasSubstr;
using Rows = std::vector<int64_t>;
using CFeed = std::unique_ptr<mirrorfeed_feed, void (*)(mirrorfeed_feed*)>;

constexpr char kInOrder[] = R"(
pipeline: [from_tensor_slices: {id: {iota: [10], dtype: int64}}, batch: 4]
strategy: {replicas: 3})";
// With no seed, only a saved position can repeat this order.
constexpr char kShuffled[] = R"(
pipeline:
  [from_tensor_slices: {id: {iota: [99], dtype: int64}}, shuffle: 99, batch: 8])";

class CApi : public testing::Test {
 protected:
  // Null after an error, whose code is kept.
  CFeed Open(const char* text, mirrorfeed_options options = {}) {
    if (options.size == 0) options.size = sizeof(options);
    if (options.device == nullptr) options.device = "host";
    mirrorfeed_feed* feed = nullptr;
    code_ = mirrorfeed_feed_open(folder_.Write("p.yaml", text).c_str(),
                                 &options, &feed);
    return {feed, mirrorfeed_feed_close};
  }

  // Null at the end of an epoch. The step itself has been released.
  static DLPackTensor NextIds(const CFeed& feed) {
    mirrorfeed_step* step = nullptr;
    DLManagedTensor* ids = nullptr;
    EXPECT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_OK);
    if (step != nullptr) {
      EXPECT_EQ(mirrorfeed_step_tensor(step, "id", &ids), MIRRORFEED_OK);
    }
    mirrorfeed_step_release(step);
    return DLPackTensor(ids);
  }

  static Rows RowsOf(const DLPackTensor& ids) {
    if (ids == nullptr) return {};
    const auto* const first = static_cast<int64_t*>(ids->dl_tensor.data);
    return {first, first + ids->dl_tensor.shape[0]};
  }
  static Rows Next(const CFeed& feed) { return RowsOf(NextIds(feed)); }

  void ExpectRefusal(const char* text, const mirrorfeed_options& options,
                     const char* cause,
                     int code = MIRRORFEED_INVALID_ARGUMENT) {
    EXPECT_EQ(Open(text, options), nullptr);
    EXPECT_EQ(code_, code);
    EXPECT_THAT(mirrorfeed_last_error(), HasSubstr(cause));
  }

  ScratchFolder folder_;
  int code_ = 0;
};

TEST_F(CApi, GivesWholeBatchesEpochAfterEpoch) {
  const CFeed feed = Open(kInOrder);
  for (const Rows& rows :
       std::vector<Rows>{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9}, {}, {0, 1, 2, 3}})
    EXPECT_EQ(Next(feed), rows);
}

TEST_F(CApi, GivesARankItsShareAndDescribesTheStep) {
  const CFeed feed = Open(kInOrder, {.rank = 1, .world_size = 2});
  for (const Rows& rows : std::vector<Rows>{{2, 3}, {6, 7}, {9}, {}})
    EXPECT_EQ(Next(feed), rows);
  mirrorfeed_step* step = nullptr;
  ASSERT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_OK);
  EXPECT_EQ(mirrorfeed_step_epoch(step), 1);
  EXPECT_EQ(mirrorfeed_step_index(step), 0);
  EXPECT_EQ(mirrorfeed_step_rows(step), 2);
  EXPECT_EQ(mirrorfeed_step_global_rows(step), 4);
  DLManagedTensor* tensor = nullptr;
  EXPECT_EQ(mirrorfeed_step_tensor(step, "idd", &tensor),
            MIRRORFEED_INVALID_ARGUMENT);
  EXPECT_THAT(mirrorfeed_last_error(), HasSubstr("'idd'"));
  mirrorfeed_step_release(step);
}

TEST_F(CApi, AppliesOverridesAndLetsATensorOutliveItsFeed) {
  const char* const overrides[] = {"pipeline.batch=3"};
  const DLPackTensor ids =
      NextIds(Open(kInOrder, {.overrides = overrides, .override_count = 1}));
  EXPECT_EQ(RowsOf(ids), (Rows{0, 1, 2}));
}

TEST_F(CApi, ResumesOnAnotherNumberOfRanks) {
  const CFeed feed = Open(kShuffled);
  Next(feed);
  const void* bytes = nullptr;
  size_t size = 0;
  ASSERT_EQ(mirrorfeed_feed_save(feed.get(), &bytes, &size), MIRRORFEED_OK);
  Rows resumed;
  for (const int rank : {0, 1}) {
    const CFeed half = Open(kShuffled, {.rank = rank,
                                        .world_size = 2,
                                        .position = bytes,
                                        .position_size = size});
    ASSERT_NE(half, nullptr) << mirrorfeed_last_error();
    for (const int64_t id : Next(half)) resumed.push_back(id);
  }
  EXPECT_EQ(resumed, Next(feed));
  ExpectRefusal(kShuffled, {.position = bytes, .position_size = size - 1},
                "options.position", MIRRORFEED_DATA_LOSS);
}

TEST_F(CApi, GivesThePlansWarnings) {
  EXPECT_EQ(mirrorfeed_feed_warning(Open(kInOrder).get(), 0), nullptr);
  const CFeed feed = Open("pipeline: [range: 99, batch: 4, shuffle: 9]");
  EXPECT_THAT(mirrorfeed_feed_warning(feed.get(), 0),
              HasSubstr("shuffle first"));
  EXPECT_EQ(mirrorfeed_feed_warning(feed.get(), 1), nullptr);
}

TEST_F(CApi, NamesEachMistake) {
  const char* const null_override[] = {nullptr};
  ExpectRefusal("pipeline: [rang: 3]", {}, "p.yaml:1:");
  ExpectRefusal(kInOrder, {.size = 8}, "options.size");
  ExpectRefusal(kInOrder, {.override_count = 1}, "options.overrides");
  ExpectRefusal(kInOrder, {.overrides = null_override, .override_count = 1},
                "an override");
  ExpectRefusal(kInOrder, {.rank = 2, .world_size = 2}, "got 2 and 2");
  ExpectRefusal(kInOrder, {.device = "tpu"}, "'tpu'");
  ExpectRefusal(kInOrder, {.position_size = 1}, "options.position");
  ExpectRefusal("{pipeline: [range: 3], strategy: {cores_per_replica: 2}}", {},
                "cores_per_replica");

  mirrorfeed_feed* feed = nullptr;
  mirrorfeed_step* step = nullptr;
  EXPECT_EQ(mirrorfeed_feed_open("absent.yaml", nullptr, &feed),
            MIRRORFEED_INVALID_ARGUMENT);
  EXPECT_THAT(mirrorfeed_last_error(), ::testing::HasSubstr("absent.yaml"));
  EXPECT_EQ(mirrorfeed_feed_open(nullptr, nullptr, &feed),
            MIRRORFEED_INVALID_ARGUMENT);
  EXPECT_EQ(mirrorfeed_feed_next(feed, &step), MIRRORFEED_INVALID_ARGUMENT);
  EXPECT_STREQ(mirrorfeed_last_error(), "feed must not be null");
  std::jthread([] { EXPECT_STREQ(mirrorfeed_last_error(), ""); }).join();
}

TEST_F(CApi, TakesALaterHeadersOptionsUnlessTheyAreSet) {
  struct {
    mirrorfeed_options known;
    int64_t added;
  } later = {{.size = sizeof(later), .device = "host"}, 0};
  const std::string path = folder_.Write("p.yaml", kInOrder);
  mirrorfeed_feed* feed = nullptr;
  EXPECT_EQ(mirrorfeed_feed_open(path.c_str(), &later.known, &feed),
            MIRRORFEED_OK);
  mirrorfeed_feed_close(feed);
  later.added = 1;
  EXPECT_EQ(mirrorfeed_feed_open(path.c_str(), &later.known, &feed),
            MIRRORFEED_INVALID_ARGUMENT);
  EXPECT_EQ(feed, nullptr);
}

TEST_F(CApi, NeverGivesARanksRowsAsThoseOfAll) {
  const CFeed feed = Open(
      "{pipeline: [range: 8, shard: hint, batch: 4], strategy: {auto_shard: "
      "HINT}}",
      {.rank = 1, .world_size = 2});
  mirrorfeed_step* step = nullptr;
  ASSERT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_OK);
  EXPECT_EQ(mirrorfeed_step_rows(step), 2);
  EXPECT_EQ(mirrorfeed_step_global_rows(step), -1);
  EXPECT_THAT(mirrorfeed_last_error(), HasSubstr("no cluster"));
  mirrorfeed_step_release(step);
}

TEST_F(CApi, ExportsGpuMemoryToTheDefaultStream) {
  RequireGpu();
  if (IsSkipped() || HasFatalFailure()) return;
  const DLPackTensor ids = NextIds(Open(kInOrder, {.device = "cuda:0"}));
  ASSERT_NE(ids, nullptr) << mirrorfeed_last_error();
  EXPECT_EQ(ids->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(ids->dl_tensor.shape[0], 4);
}

}  // namespace
}  // namespace mirrorfeed::test
