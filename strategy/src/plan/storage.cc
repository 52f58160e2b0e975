#include "strategy/src/plan/storage.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "base/interface/urls.h"
#include "io/interface/cache_folder.h"
#include "io/interface/mapped_file.h"
#include "runtime/interface/graph/stored_size.h"

namespace mirrorfeed::internal {
namespace {

// From this size on, a request for each row costs little beside its bytes.
constexpr int64_t kLargeRow = int64_t{64} << 10;

bool ReadsStreams(const Node& node) { return node.traits().streamed_files > 0; }

bool ListsUrls(const Node& node) {
  return node.source() != nullptr &&
         std::ranges::any_of(node.source()->files(), IsUrl, &FoundFile::path);
}

// The lanes whose runs overlap one worker's rows.
struct OwnLanes {
  int64_t lanes = 0;
  // The rows of those runs, in one period.
  int64_t rows = 0;
};

OwnLanes LanesOfWorker(const BlockSizes& sizes, const PhysicalPlan& plan,
                       int64_t worker) {
  const int64_t batch = plan.properties().batch_size.value_or(sizes.period);
  const ReplicaSplit all = {plan.split.replicas};
  const int64_t first =
      all.ShareOf(worker * plan.strategy->replicas(), batch).first;
  const int64_t end =
      all.ShareOf((worker + 1) * plan.strategy->replicas(), batch).first;
  // Otherwise its rows move from lane to lane.
  if (sizes.period % batch != 0 && batch % sizes.period != 0)
    return {sizes.lanes, sizes.period};
  OwnLanes own;
  const ReplicaSplit runs = {sizes.lanes};
  const int64_t cycle = std::min(batch, sizes.period);
  for (int64_t lane = 0; lane < sizes.lanes && first < end; ++lane) {
    const Share run = runs.ShareOf(lane, sizes.period);
    // How far its start lies after the worker's.
    const int64_t distance = ((run.first - first) % cycle + cycle) % cycle;
    if (distance < end - first || distance + run.count > cycle)
      own = {own.lanes + 1, own.rows + run.count};
  }
  return own;
}

// Whether batches are made of the shuffle's elements, in their places.
bool KeepsPlaces(const Node& steps, const Node& shuffle) {
  const std::vector<const Node*> lineage = Lineage(steps);
  const auto after = std::ranges::find(lineage, &shuffle);
  return after != lineage.end() &&
         std::none_of(after + 1, lineage.end(), [](const Node* node) {
           return node->traits().shuffle_window > 0 || node->traits().shards;
         });
}

class StorageDescriber {
 public:
  explicit StorageDescriber(PhysicalPlan& plan)
      : plan_(plan),
        steps_(*plan.steps),
        out_(plan.summary.storage),
        workers_(plan.summary.sharding.policy == AutoShardPolicy::kData
                     ? plan.summary.sharding.ranks.data.size
                     : 1) {}

  void Describe() {
    const Node* const shuffle = FindNode(steps_, [](const Node& node) {
      return node.traits().shuffle_window == kUnbounded &&
             LiesInFiles(StorageOf(node));
    });
    out_.is_remote =
        StorageOf(steps_).is_remote || FindNode(steps_, ListsUrls) != nullptr;
    if (FindNodeOrInner(steps_, ReadsStreams) != nullptr)
      return DescribeStreams();
    if (!LiesInFiles(StorageOf(steps_))) return;
    out_.times_read = plan_.evaluates_all_rows ? workers_ : 1;
    WarnOfBuffers();
    if (shuffle == nullptr) return;
    if (const std::optional<BlockSizes> sizes = shuffle->traits().blocks)
      return DescribeBlocks(*shuffle, *sizes);
    DescribeGlobalShuffle(*shuffle);
    if (shuffle->traits().draws_by_weight)
      out_.advice =
          "weighted_sample reads rows one by one, which suits large rows and "
          "data that fits in memory.";
  }

 private:
  static bool LiesInFiles(const StorageTraits& storage) {
    return storage.file_bytes > 0 || storage.reads_whole_files;
  }

  void WarnOfBuffers() {
    const Node* const buffer = FindNode(steps_, [](const Node& node) {
      const int64_t window = node.traits().shuffle_window;
      return window > 1 && window != kUnbounded && StorageOf(node).is_remote &&
             StorageOf(node).row_bytes < kLargeRow &&
             !StorageOf(node).reads_whole_files &&
             StorageOf(node).chunk_ends == nullptr;
    });
    if (buffer == nullptr) return;
    plan_.summary.warnings.push_back(
        Concat(buffer->label(),
               " scatters the reads of remote rows, so some bytes are fetched "
               "several times; use block_shuffle alone"));
  }

  void DescribeStreams() {
    out_.times_read = workers_;
    if (workers_ == 1) return;
    if (plan_.evaluates_all_rows) {
      out_.advice =
          "Every worker reads every record, since a stage looks at all of "
          "them. With auto_shard FILE, each would read only its own files.";
    } else {
      out_.advice = Concat(
          "Every worker reads every record of a file that has no index. After "
          "`mirrorfeed index`, each reads only its own",
          out_.is_remote
              ? Concat(", if they have ", FormatBytes(kLargeRow), " or more")
              : "",
          ". block_shuffle suits uncompressed files that are not in memory.");
    }
  }

  void DescribeGlobalShuffle(const Node& shuffle) {
    const StorageTraits storage = StorageOf(shuffle);
    if (storage.chunk_ends != nullptr) return DescribeScatteredChunks(shuffle);
    if (storage.reads_whole_files || storage.row_bytes >= kLargeRow) {
      out_.advice =
          "global_shuffle suits this data: its rows are large enough to be "
          "read one by one.";
      return;
    }
    const std::string rows =
        Concat("each row of ", FormatBytes(storage.row_bytes));
    if (!out_.is_remote && storage.file_bytes <= plan_.strategy->host_memory) {
      out_.advice = Concat("global_shuffle suits this data: its ",
                           FormatBytes(storage.file_bytes), " fit in memory.");
      return;
    }
    // A row is as likely to start anywhere in a page.
    out_.times_read = out_.times_read.value_or(1) *
                      (1 + static_cast<double>(out_.is_remote ? kCachePageBytes
                                                              : kPageBytes) /
                               storage.row_bytes);
    out_.advice =
        Concat("block_shuffle suits this data better: ",
               out_.is_remote ? Concat(rows, " takes a request of its own.")
                              : Concat("its ", FormatBytes(storage.file_bytes),
                                       " may not fit in memory, and then ",
                                       rows, " takes a read of its own."));
    if (out_.is_remote)
      plan_.summary.warnings.push_back(Concat(shuffle.label(),
                                              " makes a request for ", rows,
                                              AdviceForShuffle(shuffle)));
  }

  static std::string_view AdviceForShuffle(const Node& shuffle) {
    return shuffle.traits().draws_by_weight ? "" : "; use block_shuffle";
  }

  void DescribeScatteredChunks(const Node& shuffle) {
    const int64_t bytes = SaturatingMultiply(StorageOf(shuffle).row_bytes,
                                             shuffle.properties().cardinality);
    out_.times_read = workers_;
    const bool fits = bytes <= plan_.summary.memory_budget / 2;
    out_.advice = Concat(
        "Under global_shuffle each worker keeps all the chunks decoded, which "
        "takes up to ",
        FormatBytes(bytes), ". block_shuffle needs only a few at a time.");
    if (fits) {
      plan_.summary.stage_bytes =
          SaturatingAdd(plan_.summary.stage_bytes, bytes);
      return;
    }
    plan_.summary.warnings.push_back(Concat(
        shuffle.label(), " needs up to ", FormatBytes(bytes),
        " of decoded chunks, which is over half of the memory_budget, so "
        "each step may decode many again",
        AdviceForShuffle(shuffle)));
  }

  void DescribeBlocks(const Node& shuffle, const BlockSizes& sizes) {
    const StorageTraits storage = StorageOf(shuffle);
    const OwnLanes every = {sizes.lanes, sizes.period};
    const bool is_divided = workers_ > 1 && !plan_.evaluates_all_rows &&
                            KeepsPlaces(steps_, shuffle);
    const OwnLanes own =
        is_divided ? LanesOfWorker(sizes, plan_,
                                   plan_.summary.sharding.ranks.data.rank)
                   : every;
    double rows = 0;
    // Some workers stand for all, since there may be thousands of lanes too.
    const int64_t step = workers_ > 1024 ? workers_ / 512 | 1 : 1;
    for (int64_t worker = 0; worker < workers_; worker += step)
      rows += (is_divided ? LanesOfWorker(sizes, plan_, worker) : every).rows;
    out_.times_read =
        rows / CeilDivide(workers_, step) * workers_ / sizes.period;
    // A chunk is read whole by each worker that has any of its rows.
    const auto chunks = std::ssize(sizes.block_ends);
    const bool has_few_chunks = chunks > 0 && chunks < workers_;
    if (has_few_chunks)
      out_.times_read =
          std::max(*out_.times_read, static_cast<double>(workers_) / chunks);

    const int64_t window_bytes = SaturatingMultiply(
        storage.row_bytes,
        SaturatingMultiply(sizes.block_rows, sizes.window_blocks));
    const bool is_chunked = storage.chunk_ends != nullptr;
    const bool is_in_page_cache =
        !out_.is_remote && !is_chunked &&
        storage.file_bytes <= plan_.strategy->host_memory;
    const int64_t memory =
        std::min(SaturatingMultiply(2 * own.lanes, window_bytes),
                 SaturatingMultiply(storage.row_bytes,
                                    shuffle.properties().cardinality));
    out_.advice = Concat("This worker reads ", own.lanes, " of ", sizes.lanes,
                         " lanes, and needs up to ", FormatBytes(memory),
                         " of them in memory. ");
    if (workers_ > sizes.lanes) {
      out_.advice +=
          Concat("Set lanes to ", workers_, " or more, or workers share them.");
    } else if (workers_ > 1 && !is_divided) {
      out_.advice +=
          "A stage after the shuffle looks at all rows or moves them, so every "
          "worker reads every lane.";
    } else if (is_in_page_cache) {
      out_.advice +=
          "global_shuffle would mix better, and suits data that fits in "
          "memory, as this does.";
    } else if (has_few_chunks ||
               (is_chunked && memory > plan_.summary.memory_budget / 2)) {
      out_.advice +=
          "Smaller chunks or row groups would suit block_shuffle better.";
    } else {
      out_.advice += "block_shuffle suits this data.";
    }
    std::vector<std::string>& warnings = plan_.summary.warnings;
    if (out_.times_read >= 2)
      warnings.push_back(
          absl::StrFormat("under %s, the workers read the data %.1f times",
                          shuffle.label(), *out_.times_read));
    if (is_in_page_cache) return;
    plan_.summary.stage_bytes =
        SaturatingAdd(plan_.summary.stage_bytes, memory);
    const int64_t room = plan_.summary.memory_budget / 2;
    if ((!out_.is_remote && !is_chunked) || memory <= room) return;
    const int64_t lanes = room / 2 / window_bytes * sizes.lanes / own.lanes;
    warnings.push_back(
        Concat(shuffle.label(), " needs ", FormatBytes(memory),
               ", which is over half of the memory_budget, so ",
               !is_chunked ? "some rows may take a request each; raise that, "
                             "or lower lanes or block_bytes"
               : lanes > 0 ? Concat("each step may decode its chunks again; "
                                    "raise that, or set lanes to ",
                                    lanes)
                           : "each step may decode its chunks again; raise "
                             "that, or store smaller chunks"));
  }

  PhysicalPlan& plan_;
  const Node& steps_;
  Plan::Storage& out_;
  // Those that go through the same elements.
  const int64_t workers_;
};

}  // namespace

bool EvaluatesAllRows(const Node& root) {
  return FindNodeOrInner(root, [](const Node& node) {
           return node.traits().evaluates == Evaluates::kRows;
         }) != nullptr;
}

void DescribeStorage(PhysicalPlan& plan) {
  StorageDescriber(plan).Describe();
  // Each worker of a replica reads its rows for itself.
  if (std::optional<double>& times = plan.summary.storage.times_read)
    *times *= plan.summary.sharding.ranks.workers_per_replica();
}

}  // namespace mirrorfeed::internal
