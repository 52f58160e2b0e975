#include "formats/src/common/array_files.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/common/record_parser.h"
#include "io/interface/file_monitor.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

absl::StatusOr<Array> JoinPlaced(const PlacedArrays& parts) {
  std::vector<Array> arrays;
  arrays.reserve(parts.size());
  for (const auto& [place, array] : parts) arrays.push_back(array);
  Array joined = JoinNamed(arrays, [&](size_t i) { return parts[i].first; });
  if (!joined.has_uneven_parts()) MF_RETURN_IF_ERROR(joined.status());
  return joined;
}

absl::StatusOr<Array> JoinFiles(std::vector<FoundFile>& files, bool mmap,
                                ArrayReader read) {
  return JoinPartsOfFiles(
      files, mmap,
      [&](const DataFilePtr& file) -> absl::StatusOr<PlacedArrays> {
        MF_ASSIGN_OR_RETURN(Array array, read(file));
        return PlacedArrays{{"", std::move(array)}};
      });
}

absl::StatusOr<Array> JoinPartsOfFiles(
    std::vector<FoundFile>& files, bool mmap,
    absl::FunctionRef<absl::StatusOr<PlacedArrays>(const DataFilePtr&)> read) {
  std::vector<PlacedArrays> parts(files.size());
  const auto open = [&](int64_t i) {
    MF_ASSIGN_OR_RETURN(const DataFilePtr file, DataFile::Open(files[i], mmap));
    files[i].stamp = file->found().stamp;
    absl::StatusOr<PlacedArrays> part = read(file);
    // If it has changed meanwhile, that is the error.
    MF_RETURN_IF_ERROR(file->bytes().CheckUnchanged());
    MF_ASSIGN_OR_RETURN(parts[i], std::move(part));
    return absl::OkStatus();
  };
  MF_RETURN_IF_ERROR(
      ForEachFile(std::ssize(files), ThreadsToOpen(files),
                  [&](int64_t i) { return Annotate(files[i].path, open(i)); }));
  PlacedArrays all;
  for (size_t i = 0; i < files.size(); ++i) {
    MF_RETURN_IF_ERROR(FileMonitor::CheckOpenedInScope(
        files[i].path, files[i].stamp.value_or(FileStamp())));
    for (auto& [place, array] : parts[i]) {
      all.emplace_back(place.empty()
                           ? files[i].path
                           : Concat(Redact(files[i].path), ": ", place),
                       std::move(array));
    }
  }
  return JoinPlaced(all);
}

Array RowsIn(const DataFilePtr& file, int64_t offset, int64_t count,
             const FieldSpec& record) {
  ArrayPiece piece = {.counts = {count},
                      .steps = {FieldBytes(record.dtype, record.shape)},
                      .strides = DenseStrides(record.dtype, record.shape)};
  if (!file->is_addressable()) {
    piece.file = file;
    piece.file_offset = offset;
  } else if (count > 0) {
    piece.owner = file->bytes().owner;
    piece.base = file->bytes().bytes.data() + offset;
  }
  return ArrayDef::Make(record.dtype, record.shape, {std::move(piece)});
}

absl::StatusOr<Array> RowsOfRecords(const DataFilePtr& file, int64_t offset,
                                    const FieldSpec& record,
                                    bool drop_remainder) {
  if (offset < 0)
    return InvalidArgument("offset must not be negative, got ", offset);
  const int64_t size = file->size();
  const int64_t record_bytes = FieldBytes(record.dtype, record.shape);
  const int64_t count = std::max<int64_t>(size - offset, 0) / record_bytes;
  const int64_t end = offset + count * record_bytes;
  Array rows = RowsIn(file, offset, count, record);
  if (end == size) return rows;
  if (end > size)
    return WithDamage(rows, DataLoss(file->name(), ": cut short at byte ", size,
                                     ", before the offset ", offset));
  if (drop_remainder) return rows;
  return WithDamage(rows, Annotate(Concat(file->name(), ", at byte ", end),
                                   PartialRecord(size - end, record_bytes)));
}

}  // namespace mirrorfeed::internal
