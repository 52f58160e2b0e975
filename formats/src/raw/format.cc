// Files with no header, whose layout the user gives. They have no signature.

#include "formats/interface/format.h"

#include <cstdint>
#include <filesystem>
#include <optional>

#include "mirrorfeed/array_files.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed::internal {

Format RawFormat() {
  using std::optional;
  const SourceBuilder source = {
      "raw",
      "Reads fixed-size binary records from files with no header, starting at "
      "byte `offset`. `fields` lists each field's name, dtype and shape in the "
      "order they are stored. `record_bytes` defaults to their total size. Set "
      "`mmap` to false to read the files instead of memory-mapping them.",
      {"files", "fields", "offset", "record_bytes", "drop_remainder", "mmap"},
      [](const Files& files, const RecordLayout& fields,
         optional<int64_t> offset, optional<int64_t> record,
         optional<bool> drop, optional<bool> mmap) {
        return RawRecords(WithMmap(files, mmap), fields,
                          {offset, record, drop.value_or(false)});
      }};
  const ArrayBuilder array = {
      "raw",
      "Reads a file of little-endian values with no header, starting at byte "
      "`offset`. Each row has `row_shape` (default a scalar). Set `mmap` to "
      "false to read the files instead of memory-mapping them.",
      {"raw", "dtype", "row_shape", "offset", "drop_remainder", "mmap"},
      [](const std::filesystem::path& file, DType dtype,
         const optional<Shape>& row_shape, optional<int64_t> offset,
         optional<bool> drop, optional<bool> mmap) {
        return ReadRaw(file, dtype, row_shape ? *row_shape : Shape(), offset,
                       {mmap.value_or(true), drop.value_or(false)});
      }};
  return {.name = "raw", .sources = {source}, .arrays = {array}};
}

}  // namespace mirrorfeed::internal
