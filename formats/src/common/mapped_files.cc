#include "formats/src/common/mapped_files.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "formats/src/common/record_parser.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

absl::StatusOr<Array> JoinFiles(const std::vector<std::string>& paths,
                                bool mmap, ArrayReader read) {
  std::vector<Array> parts;
  for (const std::string& path : paths) {
    const auto parse = [&](const FileBytes& bytes) {
      return read(path, bytes);
    };
    MF_ASSIGN_OR_RETURN(Array part, ParseFile(path, mmap, parse));
    parts.push_back(std::move(part));
    MF_RETURN_IF_ERROR(
        Annotate(path, Array::Join({parts.front(), parts.back()}).status()));
  }
  return Array::Join(parts);
}

absl::StatusOr<Array> RowsOfRecords(const std::string& path,
                                    const FileBytes& bytes, int64_t offset,
                                    const FieldSpec& record,
                                    bool drop_remainder) {
  if (offset < 0)
    return InvalidArgument("offset must not be negative, got ", offset);
  const int64_t record_bytes = FieldBytes(record.dtype, record.shape);
  const int64_t count =
      std::max<int64_t>(bytes.size() - offset, 0) / record_bytes;
  const int64_t end = offset + count * record_bytes;
  Array rows = ArrayDef::Make(record.dtype, record.shape,
                              {{bytes.owner,
                                count > 0 ? &bytes.bytes[offset] : nullptr,
                                {count},
                                {record_bytes},
                                DenseStrides(record.dtype, record.shape)}});
  if (end == bytes.size()) return rows;
  if (end > bytes.size())
    return WithDamage(rows, DataLoss(path, ": cut short at byte ", bytes.size(),
                                     ", before the offset ", offset));
  if (drop_remainder) return rows;
  return WithDamage(rows,
                    Annotate(Concat(path, ", at byte ", end),
                             PartialRecord(bytes.size() - end, record_bytes)));
}

}  // namespace mirrorfeed::internal
