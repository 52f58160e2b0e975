// The module's entry point. No exception leaves a call that reads a file.

#include <arrow/c/bridge.h>
#include <arrow/util/utf8.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "formats/src/arrow/arrow_abi.h"
#include "formats/src/arrow/module/csv.h"
#include "formats/src/arrow/module/host.h"

namespace mirrorfeed::arrow_module {
namespace {

template <typename Work>
bool Serve(const MirrorfeedArrowCall& call, Work work) {
  const CallScope scope(call);
  try {
    const arrow::Status status = work();
    if (!status.ok())
      call.set_error(call.context, status.message().c_str(),
                     !status.IsNotImplemented());
    return status.ok();
  } catch (const std::exception& error) {
    call.set_error(call.context, error.what(), /*is_damage=*/true);
    return false;
  }
}

template <std::unique_ptr<OpenFile> (*kMake)()>
const MirrorfeedArrowFile* Open(const MirrorfeedArrowCall* call,
                                ArrowSchema* schema) {
  std::unique_ptr<OpenFile> file;
  const bool is_open = Serve(*call, [&]() -> arrow::Status {
    file = kMake();
    ARROW_ASSIGN_OR_RAISE(const auto own, file->Open());
    return arrow::ExportSchema(*own, schema);
  });
  return is_open ? file.release() : nullptr;
}

void Close(const MirrorfeedArrowFile* file) {
  delete static_cast<const OpenFile*>(file);
}

bool Locate(const MirrorfeedArrowCall* call, const MirrorfeedArrowFile* file,
            MirrorfeedArrowPath column, MirrorfeedArrowExtent* extents) {
  return Serve(*call, [&] {
    for (int64_t group = 0; group < file->group_count; ++group) {
      extents[group] = static_cast<const OpenFile*>(file)->Locate(
          group, {column.children, column.depth});
    }
    return arrow::Status::OK();
  });
}

void KeepWith(ArrowArray& array, std::shared_ptr<void> kept) {
  using Both =
      std::pair<internal::OwnedArrow<ArrowArray>, std::shared_ptr<void>>;
  array.private_data =
      new Both(internal::OwnedArrow<ArrowArray>(array), std::move(kept));
  array.release = [](ArrowArray* self) {
    delete static_cast<Both*>(self->private_data);
    self->release = nullptr;
  };
}

bool Read(const MirrorfeedArrowCall* call, const MirrorfeedArrowFile* file,
          int64_t group, MirrorfeedArrowPath column, ArrowSchema* schema,
          ArrowArray* out) {
  return Serve(*call, [&]() -> arrow::Status {
    std::shared_ptr<void> kept;
    ARROW_ASSIGN_OR_RAISE(const auto batch,
                          static_cast<const OpenFile*>(file)->Read(
                              group, {column.children, column.depth}, kept));
    if (batch == nullptr) return arrow::Status::IOError("the batch is missing");
    ARROW_RETURN_NOT_OK(batch->Validate());
    ARROW_RETURN_NOT_OK(arrow::ExportRecordBatch(*batch, out, schema));
    if (kept != nullptr) KeepWith(*out, std::move(kept));
    return arrow::Status::OK();
  });
}

constexpr MirrorfeedArrowApi kApi = {.open_parquet = Open<MakeParquetFile>,
                                     .open_ipc = Open<MakeIpcFile>,
                                     .close = Close,
                                     .locate = Locate,
                                     .read = Read,
                                     .parse_csv = ParseCsv,
                                     .is_utf8 = IsUtf8};

}  // namespace
}  // namespace mirrorfeed::arrow_module

const void* mirrorfeed_arrow_v1() {
  arrow::util::InitializeUTF8();
  return &mirrorfeed::arrow_module::kApi;
}
