#include "formats/src/arrow/arrow_module.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "formats/interface/signature.h"
#include "io/interface/byte_stream.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// What opening a file may take. No feed's budget is known then.
constexpr int64_t kMaxFooterBytes = int64_t{1} << 30;

// Serves one call of the module.
class ArrowCall : public MirrorfeedArrowCall {
 public:
  ArrowCall(const DataFile& data, ChunkMemory& memory)
      : MirrorfeedArrowCall{.context = this,
                            .file_size = data.size(),
                            .mapped = data.bytes().bytes.data(),
                            .read = Read,
                            .allocate = Allocate,
                            .release =
                                [](void* owner) {
                                  delete static_cast<Buffer*>(owner);
                                },
                            .set_error = SetError},
        data_(data),
        memory_(memory) {}
  ArrowCall(const ArrowCall&) = delete;
  ArrowCall& operator=(const ArrowCall&) = delete;

  absl::Status StatusOf(bool has_succeeded) const {
    if (has_succeeded) return absl::OkStatus();
    // If it has changed meanwhile, that is the error.
    MF_RETURN_IF_ERROR(data_.bytes().CheckUnchanged());
    return status_;
  }

 private:
  static bool Read(void* context, int64_t offset, int64_t size, void* out) {
    ArrowCall& call = *static_cast<ArrowCall*>(context);
    call.status_.Update(CatchExceptions([&] {
      return call.data_.Read(offset, std::span(static_cast<char*>(out), size));
    }));
    return call.status_.ok();
  }

  static void* Allocate(void* context, int64_t size, void** owner) {
    ArrowCall& call = *static_cast<ArrowCall*>(context);
    call.status_.Update(CatchExceptions([&] {
      MF_ASSIGN_OR_RETURN(Buffer buffer, call.memory_.Allocate(size));
      *owner = new Buffer(std::move(buffer));
      return absl::OkStatus();
    }));
    return *owner != nullptr ? static_cast<Buffer*>(*owner)->data() : nullptr;
  }

  // A failure of our own says more than what the module makes of it.
  static void SetError(void* context, const char* message, bool is_damage) {
    static_cast<ArrowCall*>(context)->status_.Update(
        is_damage ? DataLoss(absl::StripAsciiWhitespace(message))
                  : absl::UnimplementedError(
                        Concat("Arrow cannot read it: ", message)));
  }

  const DataFile& data_;
  ChunkMemory& memory_;
  absl::Status status_;
};

// Says what a file is, if that is why it cannot be opened.
absl::Status ExplainRefusal(TableFormat format, const DataFile& data,
                            const absl::Status& error) {
  if (!absl::IsDataLoss(error)) return error;
  if (data.size() == 0) return DataLoss("it is empty");
  MF_ASSIGN_OR_RETURN(const FileBytes head, data.Slice(0, kHeadBytes));
  const bool is_parquet = format == TableFormat::kParquet;
  const char* const wanted = is_parquet ? "a Parquet file" : "an Arrow file";
  if (FormatOf(head.text()) == (is_parquet ? "parquet" : "arrow"))
    return DataLoss("it is ", wanted,
                    " that is cut short or damaged: ", error.message());
  MF_RETURN_IF_ERROR(RefuseKnownFormat(head.text(), wanted));
  return DataLoss("it is not ", wanted, ": ", error.message());
}

}  // namespace

absl::StatusOr<const MirrorfeedArrowApi*> ArrowApi() {
  static const auto& module = *new auto(LoadModule(
      "arrow", kMirrorfeedArrowVersion,
      "parquet, arrow and csv need it. The wheel and the packages have it; in "
      "a "
      "checkout, run scripts/install-format-dependencies and build again",
      "_ZN5arrow19default_memory_poolEv"));
  if (!module.ok()) return module.status();
  return static_cast<const MirrorfeedArrowApi*>(*module);
}

absl::StatusOr<std::shared_ptr<const TableFile>> TableFile::Open(
    TableFormat format, DataFilePtr data, ArrowColumns* columns) {
  MF_ASSIGN_OR_RETURN(const MirrorfeedArrowApi* api, ArrowApi());
  MemoryPool pool(
      std::make_shared<Budget>("the limit on a footer", kMaxFooterBytes));
  ChunkMemory memory(pool);
  ArrowCall call(*data, memory);
  OwnedArrow<ArrowSchema> schema;
  const MirrorfeedArrowFile* const file =
      (format == TableFormat::kParquet ? api->open_parquet : api->open_ipc)(
          &call, &schema);
  if (file == nullptr)
    return ExplainRefusal(format, *data, call.StatusOf(false));
  std::shared_ptr<const TableFile> opened(
      new TableFile(*api, *file, std::move(data)));
  if (std::ranges::any_of(opened->group_rows(),
                          [](int64_t rows) { return rows < 0; }))
    return DataLoss("it is damaged: it claims a negative number of rows");
  if (columns != nullptr) *columns = ArrowColumns::Of(schema);
  return opened;
}

absl::StatusOr<std::vector<MirrorfeedArrowExtent>> TableFile::Locate(
    std::span<const int32_t> path) const {
  ChunkMemory memory(*MemoryPool::Unlimited());
  ArrowCall call(*data_, memory);
  std::vector<MirrorfeedArrowExtent> extents(file_.group_count);
  MF_RETURN_IF_ERROR(call.StatusOf(
      api_.locate(&call, &file_, {path.data(), path.size()}, extents.data())));
  // A footer may claim anything. Reading then finds the damage.
  for (auto& [offset, size, decoded_size] : extents) {
    offset = std::clamp<int64_t>(offset, 0, data_->size());
    size = std::clamp<int64_t>(size, 0, data_->size() - offset);
    decoded_size = std::clamp<int64_t>(decoded_size, 0, int64_t{1} << 40);
  }
  return extents;
}

absl::Status TableFile::Read(int64_t group, std::span<const int32_t> path,
                             ChunkMemory& memory, Batch& out) const {
  ArrowCall call(*data_, memory);
  MF_RETURN_IF_ERROR(
      call.StatusOf(api_.read(&call, &file_, group, {path.data(), path.size()},
                              &out.schema, &out.array)));
  if (out.array.length == group_rows()[group]) return absl::OkStatus();
  return DataLoss("it has ", out.array.length, " rows, but the footer says ",
                  group_rows()[group]);
}

}  // namespace mirrorfeed::internal
