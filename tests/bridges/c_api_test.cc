#include "mirrorfeed/c_api.h"

#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "bridges/interface/dlpack_abi.h"
#include "mirrorfeed/dlpack.h"
#include "tests/strategy/require_gpu.h"
#include "tests/support/memory_mailboxes.h"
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

TEST_F(CApi, SkipsStepsAndCountsWhatABlendHasGiven) {
  const CFeed feed = Open(R"(
pipeline:
  - blend:
      pipelines: [[range: {stop: 90}], [range: {start: 100, stop: 130}]]
      weights: [3, 1]
  - batch: 4)");
  ASSERT_NE(feed, nullptr) << mirrorfeed_last_error();
  ASSERT_EQ(mirrorfeed_feed_skip(feed.get(), 5), MIRRORFEED_OK);
  mirrorfeed_step* step = nullptr;
  ASSERT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_OK);
  EXPECT_EQ(mirrorfeed_step_index(step), 5);
  mirrorfeed_step_release(step);
  EXPECT_EQ(mirrorfeed_feed_taken(feed.get(), 0), 18);
  EXPECT_EQ(mirrorfeed_feed_taken(feed.get(), 1), 6);
  EXPECT_EQ(mirrorfeed_feed_taken(feed.get(), 2), -1);
  EXPECT_EQ(mirrorfeed_feed_skip(feed.get(), -1), MIRRORFEED_INVALID_ARGUMENT);
}

TEST_F(CApi, GivesAContextRankItsPartAndTheCountsOfTokens) {
  constexpr char kPacked[] = R"(
pipeline:
  - from_tensor_slices:
      tokens: {iota: [2, 4], dtype: int32}
      segments: {values: [[1, 1, 1, 1], [1, 1, 1, 0]], dtype: int32}
  - map: next_token_targets
  - rename: {targets: id}
  - batch: 2
strategy: {cu_seqlens: segments, loss_tokens: id})";
  const CFeed feed = Open(kPacked, {.rank = 5,
                                    .world_size = 8,
                                    .tensor_parallel = 2,
                                    .context_parallel = 2,
                                    .rank_order = "dp-tp-cp"});
  ASSERT_NE(feed, nullptr) << mirrorfeed_last_error();
  int64_t rank = 0;
  int64_t size = 0;
  EXPECT_EQ(mirrorfeed_feed_parallel_rank(feed.get(), "cp", &rank, &size), 0);
  EXPECT_EQ(Rows({rank, size}), Rows({1, 2}));
  EXPECT_EQ(mirrorfeed_feed_parallel_rank(feed.get(), "x", &rank, &size),
            MIRRORFEED_INVALID_ARGUMENT);

  mirrorfeed_step* step = nullptr;
  ASSERT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_OK);
  EXPECT_EQ(mirrorfeed_step_loss_tokens(step), 1);
  EXPECT_EQ(mirrorfeed_step_global_loss_tokens(step), 5);
  EXPECT_EQ(mirrorfeed_step_max_seqlen(step), 3);
  DLManagedTensor* exported = nullptr;
  EXPECT_EQ(mirrorfeed_step_tensor(step, "cu_seqlens", &exported), 0);
  const DLPackTensor ends(exported);
  mirrorfeed_step_release(step);
  ASSERT_NE(ends, nullptr);
  const auto* const first = static_cast<int32_t*>(ends->dl_tensor.data);
  EXPECT_EQ(Rows(first, first + ends->dl_tensor.shape[0]), Rows({0, 3, 4}));

  ASSERT_EQ(mirrorfeed_feed_next(Open(kInOrder).get(), &step), MIRRORFEED_OK);
  EXPECT_EQ(mirrorfeed_step_global_loss_tokens(step), -1);
  EXPECT_THAT(mirrorfeed_last_error(), HasSubstr("loss_tokens"));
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

TEST_F(CApi, ListsItsFieldsWithTheOffsetsOfRaggedOnes) {
  const CFeed feed =
      Open("pipeline: [range: 4, map: arange, enumerate, ragged_batch: 2]");
  ASSERT_NE(feed, nullptr) << mirrorfeed_last_error();
  std::vector<std::string> names;
  while (const char* name = mirrorfeed_feed_field(feed.get(), names.size()))
    names.emplace_back(name);
  EXPECT_THAT(names,
              testing::UnorderedElementsAre("index", "value", "value.offsets"));
  EXPECT_EQ(mirrorfeed_feed_field(nullptr, 0), nullptr);
}

TEST_F(CApi, LetsEveryTensorBeKeptAndWritten) {
  const CFeed feed = Open(
      "{pipeline: [from_tensor_slices: {id: {iota: [40], dtype: int64}}, "
      "batch: 1], options: {slots: 2, steps_per_slot: 1}}");
  for (int epoch = 0; epoch < 2; ++epoch) {
    std::vector<DLPackTensor> kept;
    while (DLPackTensor ids = NextIds(feed)) {
      *static_cast<int64_t*>(ids->dl_tensor.data) += 100;
      kept.push_back(std::move(ids));
    }
    ASSERT_EQ(kept.size(), 40);
    for (int64_t i = 0; i < 40; ++i) EXPECT_EQ(RowsOf(kept[i]), Rows{i + 100});
  }
}

TEST_F(CApi, ExportsVersionedTensors) {
  const CFeed feed = Open(kInOrder);
  mirrorfeed_step* step = nullptr;
  DLManagedTensorVersioned* tensor = nullptr;
  ASSERT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_OK);
  ASSERT_EQ(mirrorfeed_step_versioned_tensor(step, "id", &tensor),
            MIRRORFEED_OK);
  mirrorfeed_step_release(step);
  const VersionedDLPackTensor ids(tensor);
  EXPECT_EQ(ids->version.major, 1);
  EXPECT_EQ(static_cast<int64_t*>(ids->dl_tensor.data)[3], 3);
}

// Its first step would take hours.
constexpr char kSlow[] =
    "pipeline: [range: 1e15, filter: {fn: less, value: 0}, batch: 1]";

TEST_F(CApi, StopsWaitingAtADeadline) {
  mirrorfeed_step* step = nullptr;
  const CFeed slow = Open(kSlow);
  for (const double seconds : {0.0, 0.01}) {
    EXPECT_EQ(mirrorfeed_feed_next_within(slow.get(), seconds, &step),
              MIRRORFEED_DEADLINE_EXCEEDED);
    EXPECT_THAT(mirrorfeed_last_error(), HasSubstr("no step came"));
  }
  for (const double seconds : {-1.0, std::nan("")})
    EXPECT_EQ(mirrorfeed_feed_next_within(slow.get(), seconds, &step),
              MIRRORFEED_INVALID_ARGUMENT);

  const CFeed feed = Open(kInOrder);
  while (mirrorfeed_feed_next_within(feed.get(), 0, &step) ==
         MIRRORFEED_DEADLINE_EXCEEDED)
    continue;
  ASSERT_NE(step, nullptr);
  EXPECT_EQ(mirrorfeed_step_index(step), 0);
  mirrorfeed_step_release(step);
}

TEST_F(CApi, IsCancelledFromAnotherThread) {
  const CFeed feed = Open(kSlow);
  const std::jthread other(mirrorfeed_feed_cancel, feed.get());
  mirrorfeed_step* step = nullptr;
  EXPECT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_CANCELLED);
  EXPECT_EQ(mirrorfeed_feed_next(feed.get(), &step), MIRRORFEED_CANCELLED);
  mirrorfeed_feed_cancel(nullptr);
}

struct MailboxContext {
  mirrorfeed_mailbox ForC() {
    return {.context = this,
            .send =
                [](void* self, int64_t rank, const void* message, size_t size) {
                  return Of(self)
                      .mailbox
                      ->Send(rank, {static_cast<const char*>(message), size})
                      .raw_code();
                },
            .receive =
                [](void* self, const void** message, size_t* size) {
                  const auto& last = Of(self).last =
                      Of(self).mailbox->Receive().value();
                  if (last)
                    std::tie(*message, *size) =
                        std::pair(last->data(), last->size());
                  return 0;
                },
            .close = [](void* self) { ++Of(self).closings; }};
  }
  static MailboxContext& Of(void* self) {
    return *static_cast<MailboxContext*>(self);
  }

  std::shared_ptr<Mailbox> mailbox;
  std::optional<std::string> last = std::nullopt;
  int closings = 0;
};

TEST_F(CApi, RanksWithAMailboxAgreeOnASeed) {
  const std::string path = folder_.Write("p.yaml", kShuffled);
  const auto mailboxes = MemoryMailbox::MakeAll(3);
  std::vector<Rows> shares(3);
  std::vector<std::jthread> ranks;
  for (const int rank : {0, 1, 2}) {
    ranks.emplace_back([&, rank] {
      MailboxContext context = {mailboxes[rank]};
      const mirrorfeed_mailbox mailbox = context.ForC();
      const mirrorfeed_options options = {.size = sizeof(options),
                                          .rank = rank,
                                          .world_size = 3,
                                          .device = "host",
                                          .mailbox = &mailbox};
      mirrorfeed_feed* opened = nullptr;
      ASSERT_EQ(mirrorfeed_feed_open(path.c_str(), &options, &opened),
                MIRRORFEED_OK)
          << mirrorfeed_last_error();
      CFeed feed(opened, mirrorfeed_feed_close);
      for (int step = 0; step < 13; ++step)
        for (const int64_t id : Next(feed)) shares[rank].push_back(id);
      EXPECT_EQ(context.closings, 0);
      feed = nullptr;
      EXPECT_EQ(context.closings, 1);
    });
  }
  ranks.clear();
  std::multiset<int64_t> all;
  for (const Rows& share : shares) all.insert(share.begin(), share.end());
  Rows expected(99);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_THAT(all, testing::ElementsAreArray(expected));
}

TEST_F(CApi, ClosesAMailboxAfterAnyError) {
  MailboxContext context = {MemoryMailbox::MakeAll(2)[0]};
  mirrorfeed_mailbox mailbox = context.ForC();
  ExpectRefusal("pipeline: [rang: 3]", {.mailbox = &mailbox}, "rang");
  mailbox.receive = [](void*, const void**, size_t*) { return 7; };
  ExpectRefusal(kInOrder, {.world_size = 2, .mailbox = &mailbox},
                "Receive: it returned 7",
                static_cast<int>(absl::StatusCode::kUnavailable));
  mailbox.send = nullptr;
  ExpectRefusal(kInOrder, {.mailbox = &mailbox}, "needs both");
  EXPECT_EQ(context.closings, 3);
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
