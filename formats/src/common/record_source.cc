#include "formats/src/common/record_source.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/common/index_store.h"
#include "formats/src/common/indexed_chunks.h"
#include "formats/src/common/indexed_records.h"
#include "formats/src/common/read_ahead.h"
#include "io/interface/compression.h"
#include "io/interface/find_files.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {
namespace {

class RecordCursor final : public Cursor {
 public:
  RecordCursor(const Node& node, RunContext& context,
               std::shared_ptr<const RecordFiles> files)
      : files_(std::move(files)),
        context_(context),
        id_(context.SourceId(node)),
        stream_context_{context.memory, context.open_streams, context.reads,
                        context.prefers_indexes
                            ? context.Shared<IndexedStreams>()
                            : nullptr} {}

  void Open() override {
    GoTo({});
    StartReading();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    int64_t done = 0;
    while (done < count) {
      if (const int64_t length =
              std::min(count - done, chunk_.size() - served_);
          length > 0) {
        if (out != nullptr)
          out->Append({chunk_.table,
                       RowOrder::Run(chunk_.first_row + served_, length)});
        const int64_t bytes = chunk_.bytes / chunk_.size() * length;
        context_.bytes_made += bytes;
        if (chunk_.is_from_index) context_.bytes_unread += bytes;
        served_ += length;
        done += length;
        continue;
      }
      absl::Status error = std::exchange(chunk_.error, absl::OkStatus());
      error.Update(context_.CheckStop());
      if (!error.ok()) return {done, std::move(error)};
      const absl::StatusOr<bool> has_chunk = NextChunk();
      if (!has_chunk.value_or(false)) return {done, has_chunk.status()};
    }
    return {done};
  }

  absl::Status Drain() override { return absl::OkStatus(); }

  void Save(State& state) const override {
    FilePlace place = chunk_.next;
    if (!chunk_.error.ok()) place = {chunk_.file, chunk_.end, chunk_.line_ends};
    if (served_ < chunk_.size()) {
      place = {chunk_.file, chunk_.starts[served_],
               chunk_.lines.empty() ? 0 : chunk_.lines[served_] - 1};
    }
    state.Write(place.file);
    state.Write(place.offset);
    if (files_->parser->counts_lines()) state.Write(place.line_ends);
  }

  absl::Status Restore(StateReader& state) override {
    const int64_t file = state.ReadCount(std::ssize(files_->files));
    const int64_t offset =
        state.ReadCount(file < std::ssize(files_->files) ? kMaxSavedCount : 0);
    GoTo({file, offset,
          files_->parser->counts_lines() ? state.ReadCount(offset) : 0});
    // Checked now, since other files may give many steps before this is read.
    if (chunk_.next.offset == 0 || !context_.sources.Expects(IdOf(file)))
      return absl::OkStatus();
    const FoundFile found = files_->files.at(file)->found();
    const std::string& path = found.path;
    MF_ASSIGN_OR_RETURN(const FilePtr input, Annotate(path, OpenFile(found)));
    MF_ASSIGN_OR_RETURN(const FileVersion version,
                        Annotate(path, FileVersion::Of(*input)));
    return RegisterFile(file, version);
  }

 private:
  uint64_t IdOf(int64_t file) const { return PhiloxStream{id_}.Word64(file); }

  // Returns false at the end.
  absl::StatusOr<bool> NextChunk() {
    if (!reader_) StartReading();
    MF_ASSIGN_OR_RETURN(std::optional<Chunk> next, reader_->Next());
    if (!next) return false;
    if (next->version) {
      MF_RETURN_IF_ERROR(RegisterFile(next->file, *next->version));
      if (next->is_from_index)
        context_.reads->Enable(IsUrl(files_->files[next->file]->path));
      if (next->mapped != nullptr) context_.files->Watch(next->mapped);
    }
    chunk_ = *std::move(next);
    served_ = 0;
    return true;
  }

  // Checks the file against earlier passes, and has saved states name it.
  absl::Status RegisterFile(int64_t file, const FileVersion& version) {
    const std::string& path = files_->files[file]->path;
    MF_RETURN_IF_ERROR(context_.files->CheckOpened(path, version.stamp));
    const std::string name = StableName(path);
    const uint32_t checksum =
        Checksum(name.substr(name.rfind('/') + 1), version.sample);
    MF_ASSIGN_OR_RETURN(open_file_,
                        context_.sources.Open(IdOf(file), checksum, name));
    return absl::OkStatus();
  }

  void GoTo(FilePlace place) {
    reader_.reset();
    chunk_ = {.next = place};
    served_ = 0;
  }

  void StartReading() {
    reader_.emplace(files_, chunk_.next, stream_context_,
                    context_.executor->io());
  }

  const std::shared_ptr<const RecordFiles> files_;
  RunContext& context_;
  const uint64_t id_;
  const StreamContext stream_context_;
  OpenSources::Handle open_file_;
  std::optional<ReadAhead> reader_;
  Chunk chunk_;
  int64_t served_ = 0;
};

absl::StatusOr<std::shared_ptr<const RecordFiles>> FindRecordFiles(
    const Files& files, ParserFactory make_parser,
    const RecordOptions& options) {
  MF_ASSIGN_OR_RETURN(std::vector<FoundFile> listed, FindFiles(files));
  std::vector<RecordFile> found;
  const std::optional<Compression>& given = options.compression;
  for (auto& [path, stamp] : listed) {
    const Compression compression = given ? *given : CompressionOfName(path);
    found.push_back({std::move(path), compression, !given, stamp});
  }
  MF_ASSIGN_OR_RETURN(auto parser, make_parser(found));
  return RecordFiles::Of(parser, std::move(found), options.index_folder,
                         files.mmap);
}

absl::Status CheckSeekable(const RecordFiles& files) {
  for (const auto& file : files.files) {
    if (file->compression == Compression::kNone) continue;
    return InvalidArgument(
        "compressed files, such as ", Redact(file->path),
        ", allow no seeking, and so no index; use a shuffle with a buffer");
  }
  return absl::OkStatus();
}

class RecordStage final : public SourceStage {
 public:
  RecordStage(std::string name, const Files& files,
              absl::StatusOr<std::shared_ptr<const RecordFiles>> found)
      : name_(std::move(name)),
        arguments_(Describe(files)),
        files_(std::move(found)) {}

  std::string name() const override { return name_; }
  std::string arguments() const override { return arguments_; }
  StageId id() const override { return {name_, {{"signature", signature()}}}; }
  std::string signature() const {
    return (*files_)->parser->state_id() + (*files_)->parser->options_id();
  }

  std::vector<FoundFile> files() const override {
    std::vector<FoundFile> found;
    for (const auto& file : (*files_)->files) found.push_back(file->found());
    return found;
  }

  std::vector<std::string> text_fields() const override {
    return (*files_)->parser->text_fields();
  }

  absl::StatusOr<Properties> Infer(Inputs /*inputs*/) const override {
    MF_RETURN_IF_ERROR(files_.status());
    return Properties{.spec = (*files_)->layout->spec(),
                      .worker = worker_,
                      .remembers_passes = false,
                      .has_side_effects = false,
                      .may_block = false,
                      .may_be_endless = false,
                      .workload = {.costly = (*files_)->decodes()}};
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<RecordCursor>(node, context, *files_);
  }

  Traits traits(const Node& /*node*/) const override {
    return {.streamed_files = std::ssize((*files_)->files),
            .evaluates = Evaluates::kNothing};
  }

  StagePtr ForWorker(int64_t workers, int64_t index) const override {
    const RecordFiles& all = **files_;
    std::vector<std::shared_ptr<const RecordFile>> own;
    for (size_t file = index; file < all.files.size(); file += workers)
      own.push_back(all.files[file]);
    auto stage = std::make_shared<RecordStage>(*this);
    stage->arguments_ +=
        Concat(", ", own.size(), " of ", all.files.size(), " files");
    stage->files_ = all.With(std::move(own));
    stage->worker_ = index;
    return stage;
  }

  IndexBuilder index_builder() const override {
    return [files = *files_] { return KeepIndexes(*files); };
  }

  absl::StatusOr<StagePtr> Indexed(Inputs /*inputs*/,
                                   bool trial) const override {
    MF_RETURN_IF_ERROR(CheckSeekable(**files_));
    absl::StatusOr<SourceRows> rows =
        IndexRecords(trial ? (*files_)->With({}) : *files_);
    if (rows.ok()) {
      rows->signature = signature();
      rows->index_builder = index_builder();
    }
    return MakeTableStage(name_, arguments_ + ", indexed", std::move(rows));
  }

 private:
  std::string name_;
  std::string arguments_;
  absl::StatusOr<std::shared_ptr<const RecordFiles>> files_;
  std::optional<int64_t> worker_;
};

using OptionalPath = std::optional<std::filesystem::path>;

}  // namespace

Dataset RecordSource(std::string name, const Files& files,
                     const ParserOr& parser, const RecordOptions& options) {
  if (!parser.ok())
    return MakeSource(
        std::make_shared<RecordStage>(std::move(name), files, parser.status()));
  return RecordSourceFor(
      std::move(name), files, [&](auto /*files*/) { return parser; }, options);
}

Dataset RecordSourceFor(std::string name, const Files& files,
                        ParserFactory make_parser,
                        const RecordOptions& options) {
  return MakeSource(std::make_shared<RecordStage>(
      std::move(name), files, FindRecordFiles(files, make_parser, options)));
}

std::vector<ArgumentSpec> RecordArguments::Specs(
    std::vector<ArgumentSpec> own) {
  own.insert(own.begin(), Argument<Files>::Spec("files"));
  own.push_back(Argument<std::optional<Compression>>::Spec("compression"));
  own.push_back(Argument<OptionalPath>::Spec("index_folder"));
  own.push_back(Argument<std::optional<bool>>::Spec("mmap"));
  return own;
}

RecordArguments RecordArguments::From(const ArgumentValues& values) {
  return {WithMmap(Argument<Files>::Get(values, "files"),
                   Argument<std::optional<bool>>::Get(values, "mmap")),
          {Argument<std::optional<Compression>>::Get(values, "compression"),
           Argument<OptionalPath>::Get(values, "index_folder").value_or("")}};
}

}  // namespace mirrorfeed::internal
