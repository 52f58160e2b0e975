// Parquet files, and Arrow's own.

#include "formats/interface/format.h"

#include <optional>
#include <string>
#include <string_view>

#include "base/interface/errors.h"
#include "formats/src/arrow/row_group_table.h"
#include "formats/src/columns/inspect_columns.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed {

Dataset Parquet(const Files& files, const Columns& columns) {
  return internal::TableSource(
      "Parquet", internal::Describe(files),
      internal::RowsOfTableFiles(internal::TableFormat::kParquet, files,
                                 columns));
}

Dataset ArrowFiles(const Files& files, const Columns& columns) {
  return internal::TableSource(
      "Arrow", internal::Describe(files),
      internal::RowsOfTableFiles(internal::TableFormat::kIpc, files, columns));
}

namespace internal {
namespace {

// After the marker and a length: the start of the schema's flatbuffer.
bool HasArrowSchema(std::string_view head) {
  return head.size() > 16 &&
         head.substr(8, 8) == std::string_view("\x10\0\0\0\0\0\x0a\0", 8);
}

// Other writers lay their schemas out in other ways.
bool IsNamedArrow(const InspectedFile& file) {
  return file.head.starts_with("\xff\xff\xff\xff") &&
         (file.path.ends_with(".arrow") || file.path.ends_with(".arrows"));
}

template <TableFormat kFormat>
absl::StatusOr<FileInfo> InspectTableFile(const InspectedFile& file) {
  return InspectColumns(RowsOfTableFiles(kFormat, EscapeGlob(file.path), {}));
}

StarterItems TableFileStarter(const StarterInput& input) {
  return ColumnsStarter(
      input, Concat(input.info.format, ":\n      files: ", input.path),
      "block_shuffle: {seed: 1}");
}

}  // namespace

Format ParquetFormat() {
  return {.name = "parquet",
          .signatures = {{"a Parquet file", "read it with parquet", "PAR1"}},
          .sources = {{"parquet",
                       Concat("The rows of Parquet files, with random access.",
                              kColumnsSummary),
                       {"files", "columns"},
                       [](const Files& files,
                          const std::optional<ColumnList>& columns) {
                         return Parquet(files, columns.value_or(ColumnList()));
                       }}},
          .inspect = InspectTableFile<TableFormat::kParquet>,
          .starter = TableFileStarter};
}

Format ArrowFormat() {
  return {.name = "arrow",
          .signatures = {{"an Arrow file", "read it with arrow", "ARROW1"},
                         {"an Arrow stream", "read it with arrow",
                          "\xff\xff\xff\xff", 0, HasArrowSchema}},
          .sources =
              {{"arrow",
                Concat("The rows of Arrow's IPC files or streams, such as "
                       "Feather files and "
                       "those of Hugging Face's datasets, with random access.",
                       kColumnsSummary,
                       " With `mmap` false, they are read and not mapped."),
                {"files", "columns", "mmap"},
                [](const Files& files, const std::optional<ColumnList>& columns,
                   std::optional<bool> mmap) {
                  return ArrowFiles(WithMmap(files, mmap),
                                    columns.value_or(ColumnList()));
                }}},
          .guess = IsNamedArrow,
          .inspect = InspectTableFile<TableFormat::kIpc>,
          .starter = TableFileStarter};
}

}  // namespace internal
}  // namespace mirrorfeed
