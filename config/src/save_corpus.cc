#include "mirrorfeed/save_corpus.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "formats/interface/corpus_writer.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/drawn_seeds.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/fingerprint.h"
#include "runtime/interface/graph/source_samples.h"
#include "runtime/interface/graph/standalone_run.h"
#include "runtime/interface/rewrites/optimize.h"
#include "runtime/interface/tables/failed_table.h"
#include "sharding/interface/auto_shard.h"
#include "sharding/interface/early_shard.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::StatusOr<NodePtr> PartToSave(const NodePtr& root,
                                   const SaveOptions& options) {
  const Worker worker = {options.workers, options.worker_index};
  MF_RETURN_IF_ERROR(worker.Validate());
  MF_ASSIGN_OR_RETURN(const Sharded sharded,
                      AutoShard(root, options.auto_shard, worker));
  MF_RETURN_IF_ERROR(CheckNoHint(*sharded.root));
  // An assert_next speaks of the pipeline as it is written, so that comes
  // first.
  MF_ASSIGN_OR_RETURN(const Optimized optimized, Optimize(sharded.root, {}));
  if (sharded.policy != AutoShardPolicy::kData) return optimized.root;
  return ShardEarly(optimized.root, worker);
}

// What the parts of one corpus have in common.
class RunIdentity {
 public:
  RunIdentity(const NodePtr& root, const SaveOptions& options) {
    facts_.Add("run", options.run);
    facts_.Add("fields", Concat(root->properties().spec));
    facts_.Add("dtype", Concat(options.dtype ? DTypeName(*options.dtype) : ""));
    facts_.Add("policy", Concat(static_cast<int>(options.auto_shard)));
    if (options.workers == 1 || options.auto_shard == AutoShardPolicy::kOff)
      return;
    // Workers that have files of their own may each draw their seeds.
    DrawnSeeds seeds = SeedsDrawnBy(*root);
    for (auto& [place, seed] : seeds) seed = 0;
    FileMonitor files;
    facts_.AddDataset(*WithDrawnSeeds(root, seeds).value_or(root), files);
    samples_ = SourceSamples::Of(*root, files);
    // Samples miss most edits that keep a file's size.
    uint32_t versions = 0;
    ForEachNode(*root, [&](const Node& node) {
      if (node.source() == nullptr) return;
      for (const auto& stamp : files.StampsOf(node.source()->sampled_files())) {
        if (stamp) versions = Checksum(Concat(stamp->version, '\n'), versions);
      }
    });
    facts_.Add("the files' versions", ChecksumText(versions));
  }

  std::string ToBytes() const {
    State state;
    facts_.Write(state);
    samples_.Write(state);
    return std::string(state.bytes());
  }

  bool Matches(std::string_view bytes) const {
    StateReader reader(bytes);
    const Fingerprint facts = Fingerprint::Read(reader);
    const SourceSamples samples = SourceSamples::Read(reader);
    return reader.Finish().ok() && !facts_.Difference(facts, "here", "there") &&
           !samples_.Difference(samples);
  }

 private:
  Fingerprint facts_;
  SourceSamples samples_;
};

// All fields of the segment are stored.
void FindLists(const Segment& documents, int64_t row,
               std::vector<std::span<const std::byte>>& lists) {
  const Layout& layout = documents.table->layout();
  lists.clear();
  for (size_t field = 0; field < layout.field_count(); ++field) {
    const std::byte* const value =
        documents.table->Peek(field, documents.rows) +
        row * layout.bytes(field);
    if (IsDynamic(layout.spec()[field].shape)) {
      const DynamicTensor& list = *AsDynamicTensors(value);
      lists.emplace_back(list.bytes(), list.byte_size());
    } else {
      lists.emplace_back(value, layout.bytes(field));
    }
  }
}

// `originals` are the same before they were stored, and know their files.
// Returns the bytes of their lists.
absl::StatusOr<int64_t> AddDocuments(const Block& stored,
                                     const Block& originals,
                                     int64_t first_number,
                                     CorpusWriter& writer) {
  std::vector<std::span<const std::byte>> lists;
  int64_t bytes = 0;
  int64_t place = 0;
  for (const Segment& segment : stored.segments()) {
    MF_RETURN_IF_ERROR(FailureOf(*segment.table));
    for (int64_t row = 0; row < segment.size(); ++row, ++place) {
      FindLists(segment, row, lists);
      for (const std::span<const std::byte> list : lists)
        bytes += std::ssize(list);
      const absl::Status added = writer.Add(lists);
      if (added.ok()) continue;
      const auto [original, offset] = originals.Locate(place);
      const std::string source =
          original->table->SourceLocation(original->rows[offset]);
      return Annotate(
          source.empty() ? Concat("document ", first_number + place) : source,
          added);
    }
  }
  return bytes;
}

absl::Status WriteFirstPass(const Node& part, RunContext& context,
                            CorpusWriter& writer) {
  constexpr int64_t kBlockBytes = int64_t{16} << 20;
  const std::unique_ptr<Cursor> cursor = part.MakeCursor(context);
  cursor->Open();
  for (int64_t asked = 1, written = 0;;) {
    MF_RETURN_IF_ERROR(context.CheckStop());
    Block block;
    const AdvanceResult progress = cursor->Advance(asked, &block);
    MF_ASSIGN_OR_RETURN(
        const Block stored,
        Evaluate(block, AllFields, part.properties().workload, context));
    MF_ASSIGN_OR_RETURN(const int64_t bytes,
                        AddDocuments(stored, block, written, writer));
    written += progress.count;
    MF_RETURN_IF_ERROR(progress.status);
    if (progress.count < asked) return context.CheckStop();
    asked = std::min({4 * asked, CeilDivide(kBlockBytes, bytes / asked + 1),
                      context.MaxBlockSize(part.properties())});
  }
}

absl::Status CheckSaveOptions(const Node& root, const SaveOptions& options) {
  constexpr int64_t kMaxThreads = 4096;
  if (options.threads != kAuto &&
      (options.threads < 1 || options.threads > kMaxThreads))
    return InvalidArgument("threads must be auto or from 1 to ", kMaxThreads,
                           ", got ", options.threads);
  if (options.memory_budget != kAuto && options.memory_budget < 1)
    return InvalidArgument("memory_budget must be auto or at least 1");
  if (root.properties().may_be_endless)
    return InvalidArgument("the pipeline may never end; leave out its repeat");
  return absl::OkStatus();
}

absl::StatusOr<SavedCorpus> SaveOwnPart(const Dataset& data,
                                        const std::filesystem::path& prefix,
                                        const SaveOptions& options) {
  MF_ASSIGN_OR_RETURN(const NodePtr root, data.node());
  MF_RETURN_IF_ERROR(CheckSaveOptions(*root, options));
  MF_ASSIGN_OR_RETURN(const NodePtr part, PartToSave(root, options));
  StandaloneRun standalone(options.threads, options.memory_budget,
                           options.stop);
  RunContext& context = standalone.context();
  MF_ASSIGN_OR_RETURN(
      const std::unique_ptr<CorpusWriter> writer,
      CorpusWriter::Create({prefix, part->properties().spec, options.dtype,
                            options.overwrite, options.workers,
                            options.worker_index}));
  const RunIdentity run(root, options);

  const absl::Status written = WriteFirstPass(*part, context, *writer);
  // A file that has changed explains any other error.
  MF_RETURN_IF_ERROR(context.files->CheckMapped());
  MF_RETURN_IF_ERROR(written);

  MF_ASSIGN_OR_RETURN(
      FinishedPart finished,
      writer->Finish(run.ToBytes(), [&run](std::string_view other) {
        return run.Matches(other);
      }));
  const CorpusSize size = finished.whole.value_or(finished.own);
  return SavedCorpus{.is_complete = finished.whole.has_value(),
                     .documents = size.documents,
                     .tokens = size.tokens,
                     .dtype = size.dtype,
                     .missing_workers = std::move(finished.missing),
                     .skipped = std::move(context.skipped)};
}

}  // namespace
}  // namespace internal

absl::StatusOr<SavedCorpus> SaveCorpus(const Dataset& data,
                                       const std::filesystem::path& prefix,
                                       const SaveOptions& options) {
  return internal::CatchExceptions(
      [&] { return internal::SaveOwnPart(data, prefix, options); });
}

}  // namespace mirrorfeed
