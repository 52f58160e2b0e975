#include "runtime/interface/sources/table_source.h"

#include <algorithm>
#include <list>
#include <memory>
#include <utility>

#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "io/interface/chunk_cache.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/source_samples.h"

namespace mirrorfeed::internal {
namespace {

// Those that it reads, or for very many, some of them.
std::vector<FoundFile> FilesOf(const SourceRows& rows) {
  if (!rows.sampled_files.empty()) return rows.sampled_files;
  std::vector<FoundFile> files = rows.files;
  if (!files.empty()) return files;
  for (const auto& array : rows.arrays) {
    for (FoundFile& file : array->Files()) {
      if (files.empty() || files.back().path != file.path)
        files.push_back(std::move(file));
    }
  }
  return files;
}

StorageTraits StorageOfRows(const SourceRows& rows) {
  StorageTraits storage = {
      .row_bytes = rows.row_bytes.value_or(rows.table->layout().total_bytes()),
      .reads_whole_files = rows.reads_whole_files,
      .indexes_lengths = rows.indexes_lengths,
      .chunk_ends = rows.chunk_ends};
  if (rows.lists_files) return storage;
  for (const auto& [path, stamp] : FilesOf(rows)) {
    storage.is_remote |= IsUrl(path);
    if (stamp && !rows.reads_whole_files) storage.file_bytes += stamp->size;
  }
  return storage;
}

class TableCursor final : public Cursor {
 public:
  TableCursor(const Node& node, RunContext& context, const SourceRows& rows)
      : context_(context), rows_(rows), id_(context.SourceId(node)) {
    for (const MappedFileSetPtr& files : rows.mapped) {
      if (files != nullptr) context.files->Watch(files);
    }
    for (const auto& [store, bytes] : rows.chunked)
      chunk_readers_.emplace_back(context.memory, *store, bytes);
    if (context.sources.is_inner()) status_ = OpenInner(node);
    for (const auto& array : rows.arrays) {
      if (array->mapped != nullptr && array->pieces.size() > kSampledFiles)
        long_arrays_.push_back({array.get()});
    }
  }

  void Open() override {
    next_ = 0;
    for (ChunkCache::Reader& reader : chunk_readers_) reader.StartPass();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    if (!status_.ok()) return {0, status_};
    count = std::min(count, rows_.count - next_);
    if (absl::Status status = OpenFilesOf(count); !status.ok())
      return {0, std::move(status)};
    if (out != nullptr) out->Append({rows_.table, RowOrder::Run(next_, count)});
    next_ += count;
    return {count};
  }

  absl::Status Drain() override { return absl::OkStatus(); }

  void Save(State& state) const override { state.Write(next_); }

  absl::Status Restore(StateReader& state) override {
    next_ = state.ReadCount(rows_.count);
    for (LongArray& each : long_arrays_) each = {each.array};
    return status_;
  }

 private:
  // One with more mapped files than a state samples anyway.
  struct LongArray {
    const ArrayDef* array;
    int64_t open_piece = -1;
    OpenSources::Handle open = nullptr;
  };

  // Has a state know the files that the next rows lie in, as it does a
  // stream's. Of many, as for a shuffle, it takes only the last.
  absl::Status OpenFilesOf(int64_t count) {
    for (size_t i = 0; i < long_arrays_.size() && count > 0; ++i) {
      auto& [array, open_piece, open] = long_arrays_[i];
      const int64_t first = array->Locate(next_).piece - array->pieces.data();
      const int64_t last =
          array->Locate(next_ + count - 1).piece - array->pieces.data();
      constexpr int64_t kMaxAtOnce = 16;
      for (int64_t piece = last - first < kMaxAtOnce ? first : last;
           piece <= last; ++piece) {
        const MappedFilePtr& file = array->mapped->files()[piece];
        if (std::exchange(open_piece, piece) == piece || file == nullptr)
          continue;
        MF_ASSIGN_OR_RETURN(open,
                            context_.sources.Open(id_ + (i << 32) + piece + 1,
                                                  SampleOf({file->path()}),
                                                  file->path().native()));
      }
    }
    return absl::OkStatus();
  }

  // The fingerprint does not know the data of an inner pipeline, whose files
  // are also mapped anew in each pass.
  absl::Status OpenInner(const Node& node) {
    if (rows_.arrays.empty() && rows_.mapped.empty() && rows_.chunked.empty())
      return absl::OkStatus();
    MF_ASSIGN_OR_RETURN(const std::string sample,
                        node.source()->content_fingerprint());
    uint32_t checksum = Checksum(Concat(rows_.count, sample));
    std::string name;
    for (const auto& [path, stamp] : FilesOf(rows_)) {
      if (!stamp) continue;
      MF_RETURN_IF_ERROR(context_.files->CheckOpened(path, *stamp));
      const std::string stable = StableName(path);
      checksum = Checksum(
          Concat(stable.substr(stable.rfind('/') + 1), stamp->size), checksum);
      name = name.empty() ? stable : node.label();
    }
    MF_ASSIGN_OR_RETURN(
        open_, context_.sources.Open(id_, checksum,
                                     name.empty() ? node.label() : name));
    return absl::OkStatus();
  }

  RunContext& context_;
  const SourceRows& rows_;
  const uint64_t id_;
  std::vector<LongArray> long_arrays_;
  std::list<ChunkCache::Reader> chunk_readers_;
  absl::Status status_;
  OpenSources::Handle open_;
  int64_t next_ = 0;
};

class TableStage final : public SourceStage {
 public:
  TableStage(std::string name, std::string arguments,
             absl::StatusOr<SourceRows> rows)
      : name_(std::move(name)),
        arguments_(std::move(arguments)),
        rows_(std::move(rows)),
        storage_(rows_.ok() ? StorageOfRows(*rows_) : StorageTraits()) {}

  std::string name() const override { return name_; }
  std::string arguments() const override { return arguments_; }
  std::vector<FoundFile> files() const override { return rows_->files; }
  std::vector<FoundFile> sampled_files() const override {
    return FilesOf(*rows_);
  }
  IndexBuilder index_builder() const override { return rows_->index_builder; }
  std::vector<std::string> text_fields() const override {
    return rows_->text_fields;
  }
  std::string user_given_name() const override {
    return rows_->user_given_name;
  }

  const ArrayDef* windows(const std::string& field) const override {
    return rows_->windows.contains(field) ? rows_->windows.at(field) : nullptr;
  }
  StageId id() const override {
    return {name_, {{"signature", rows_->signature.value_or(arguments_)}}};
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.overlapping_field = rows_->overlapping_field,
            .evaluates = Evaluates::kNothing,
            .storage = storage_};
  }

  absl::StatusOr<std::string> content_fingerprint() const override {
    if (rows_->arrays.empty()) return "";
    uint32_t checksum = 0;
    for (const auto& array : rows_->arrays) {
      MF_ASSIGN_OR_RETURN(checksum, array->SampleChecksum(checksum));
    }
    return Concat(" with the values ", ChecksumText(checksum));
  }

  absl::StatusOr<Properties> Infer(Inputs /*inputs*/) const override {
    MF_RETURN_IF_ERROR(rows_.status());
    return Properties{.spec = rows_->table->layout().spec(),
                      .cardinality = rows_->count,
                      .random_access = true,
                      .remembers_passes = false,
                      .has_side_effects = false,
                      .may_block = false,
                      .holds_bytes = false,
                      .may_fail = rows_->may_fail,
                      .workload = rows_->workload,
                      .provenance = rows_->provenance};
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    if (storage_.file_bytes > 0 || storage_.reads_whole_files)
      context.reads->Enable(storage_.is_remote);
    if (!rows_->chunked.empty()) context.reads->EnableDecoding();
    return std::make_unique<TableCursor>(node, context, *rows_);
  }

 private:
  std::string name_;
  std::string arguments_;
  absl::StatusOr<SourceRows> rows_;
  StorageTraits storage_;
};

}  // namespace

StagePtr MakeTableStage(std::string name, std::string arguments,
                        absl::StatusOr<SourceRows> rows) {
  return std::make_shared<TableStage>(std::move(name), std::move(arguments),
                                      std::move(rows));
}

Dataset TableSource(std::string name, std::string arguments,
                    absl::StatusOr<SourceRows> rows) {
  return MakeSource(
      MakeTableStage(std::move(name), std::move(arguments), std::move(rows)));
}

}  // namespace mirrorfeed::internal
