// How often a feed decodes chunks, and how many it holds.

#include "io/interface/chunk_cache.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/graph/stored_size.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/arena.h"
#include "tests/runtime/values.h"
#include "tests/support/sorted.h"

namespace mirrorfeed::test {
namespace {

using internal::ChunkCache;
using internal::MemoryPool;

constexpr int64_t kCountedChunkBytes = int64_t{4} << 20;
constexpr int64_t kCountedChunkRows = 100;

// Its chunks take memory, but never touch it.
class CountingStore final : public internal::ChunkStore {
 public:
  CountingStore() : ChunkStore(1) {}

  int64_t DecodedBytes(int64_t /*chunk*/, size_t /*part*/) const override {
    return kCountedChunkBytes;
  }

  absl::StatusOr<std::shared_ptr<const void>> Decode(
      int64_t /*chunk*/, size_t /*part*/,
      internal::ChunkMemory& memory) const override {
    if (is_down)
      return internal::AsStorageFailure(absl::UnavailableError("down"));
    MF_ASSIGN_OR_RETURN(internal::Buffer buffer,
                        memory.Allocate(kCountedChunkBytes));
    ++decodes;
    const int64_t now = ++*held;
    for (int64_t most = most_held;
         most < now && !most_held.compare_exchange_weak(most, now);)
      continue;
    return std::shared_ptr<const internal::Buffer>(
        new internal::Buffer(std::move(buffer)),
        [count = held](const internal::Buffer* own) {
          --*count;
          delete own;
        });
  }

  std::atomic<bool> is_down = false;
  mutable std::atomic<int64_t> decodes = 0;
  mutable std::atomic<int64_t> most_held = 0;
  const std::shared_ptr<std::atomic<int64_t>> held =
      std::make_shared<std::atomic<int64_t>>(0);
};

// Row n is the number n.
class CountingTable final : public internal::Table {
 public:
  explicit CountingTable(std::shared_ptr<CountingStore> store)
      : Table(internal::Layout::Make({{"value", DType::kInt64}})),
        store_(std::move(store)) {}

  absl::Status Write(const internal::RowOrder& rows, internal::Outputs out,
                     internal::Arena& arena) const override {
    for (int64_t i = 0; i < rows.count && out[0] != nullptr; ++i) {
      MF_RETURN_IF_ERROR(ChunkCache::Of(arena.pool())
                             .Find(*store_, rows[i] / kCountedChunkRows)
                             ->Decode({true}, arena.pool()));
      reinterpret_cast<int64_t*>(out[0])[i] = rows[i];
    }
    return absl::OkStatus();
  }

  void ListReads(const internal::RowOrder& rows,
                 const internal::FieldMask& /*fields*/,
                 internal::ReadList& list) const override {
    for (int64_t i = 0; i < rows.count; ++i)
      list.chunks.push_back({store_.get(), rows[i] / kCountedChunkRows});
    list.used_bytes += rows.count * kCountedChunkBytes / kCountedChunkRows;
  }

 private:
  const std::shared_ptr<CountingStore> store_;
};

class DecodedChunks : public testing::Test {
 protected:
  Dataset Source(int64_t chunks) const {
    auto ends = std::make_shared<std::vector<int64_t>>();
    for (int64_t i = 1; i <= chunks; ++i)
      ends->push_back(i * kCountedChunkRows);
    return internal::TableSource(
        "Counting", "",
        internal::SourceRows{
            .table = std::make_shared<CountingTable>(store_),
            .count = ends->back(),
            .may_fail = true,
            .row_bytes = kCountedChunkBytes / kCountedChunkRows,
            .chunk_ends = ends,
            .chunked = {{store_, 2 * kCountedChunkBytes}}});
  }

  static Feed FeedOf(const Dataset& data, int64_t budget, int64_t threads = 3) {
    FeedOptions options;
    options.memory_budget = budget;
    options.steps_per_slot = 1;
    options.prefetch_next_epoch = false;
    return HostStrategy(1, threads).Distribute(data.Batch(64), options).value();
  }

  const std::shared_ptr<CountingStore> store_ =
      std::make_shared<CountingStore>();
};

constexpr int64_t kAmpleForChunks = int64_t{4} << 30;

TEST_F(DecodedChunks, ReadingInOrderHoldsFewInAnyEpoch) {
  Feed feed = FeedOf(Source(200), kAmpleForChunks);
  for (int epoch = 1; epoch <= 3; ++epoch) {
    EXPECT_EQ(ReadEpoch(feed), IdsFrom(0, 200 * kCountedChunkRows));
    EXPECT_EQ(store_->decodes, 200 * epoch);
  }
  EXPECT_LT(store_->most_held, 50);
}

TEST_F(DecodedChunks, BlockShuffleDecodesEachOnceThoughLanesShareThem) {
  Feed feed = FeedOf(Source(301).Skip(30).BlockShuffle({.seed = 1, .lanes = 8}),
                     kAmpleForChunks);
  const Ids first = ReadEpoch(feed);
  EXPECT_EQ(Sorted(first), IdsFrom(30, 301 * kCountedChunkRows - 30));
  EXPECT_EQ(store_->decodes, 301);
  EXPECT_LT(store_->most_held, 64);
  EXPECT_NE(ReadEpoch(feed), first);
}

TEST_F(DecodedChunks, OtherShufflesGetWhatTheyNeed) {
  for (const Dataset& data : {Source(100).GlobalShuffle({.seed = 1}),
                              Source(100).Shuffle(2000, {.seed = 1})}) {
    store_->decodes = 0;
    Feed feed = FeedOf(data, kAmpleForChunks);
    EXPECT_EQ(Sorted(ReadEpoch(feed)), IdsFrom(0, 100 * kCountedChunkRows));
    EXPECT_LE(store_->decodes, 250);
  }
}

TEST_F(DecodedChunks, ABudgetThatHoldsFewIsOnlySlow) {
  const Dataset data = Source(40).GlobalShuffle({.seed = 1});
  Feed ample = FeedOf(data, kAmpleForChunks);
  Feed tight = FeedOf(data, 16 * kCountedChunkBytes, /*threads=*/4);
  EXPECT_EQ(ReadEpoch(tight), ReadEpoch(ample));
  EXPECT_TRUE(tight.status().ok()) << tight.status();
}

TEST_F(DecodedChunks, AnOutageIsNotRemembered) {
  MemoryPool pool(
      std::make_shared<internal::Budget>("the test's", kAmpleForChunks));
  const auto decode = [&] {
    return ChunkCache::Of(pool).Find(*store_, 0)->Decode({true}, pool);
  };
  store_->is_down = true;
  EXPECT_TRUE(absl::IsUnavailable(decode()));
  store_->is_down = false;
  EXPECT_TRUE(decode().ok());
  EXPECT_TRUE(decode().ok());
  EXPECT_EQ(store_->decodes, 1);
  // The pool takes its memory back.
  EXPECT_TRUE(pool.TakeCharge(kAmpleForChunks).ok());
  EXPECT_EQ(*store_->held, 0);
}

TEST_F(DecodedChunks, TheirEndsFollowThroughStages) {
  const auto ends = [](const Dataset& data) {
    return internal::ChunkEndsOf(**data.node());
  };
  const Dataset data = Source(3);
  EXPECT_EQ(ends(data.Skip(150).Take(100)), Ids({50, 100}));
  EXPECT_EQ(ends(data.Shard(4, 1).Batch(5)), Ids({5, 10, 15}));
  EXPECT_EQ(ends(data.Split({{"a", 9}, {"b", 1}}, "b").Enumerate()),
            Ids({10, 20, 30}));
  EXPECT_EQ(ends(Range(7).Concatenate(data.Take(120)).Repeat(2)),
            Ids({7, 107, 127, 134, 234, 254}));
  EXPECT_EQ(ends(Zip({Range(250).Rename({{"value", "n"}}), data})),
            Ids({100, 200, 250}));
  EXPECT_EQ(ends(data.GlobalShuffle({.seed = 1})), Ids());
}

}  // namespace
}  // namespace mirrorfeed::test
