// Parquet files, and Arrow's own.

#include "formats/interface/format.h"

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/interface/errors.h"
#include "base/interface/urls.h"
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

template <TableFormat kFormat>
std::string PatternOfTables(const std::string& path, bool is_folder) {
  return EscapeGlob(path) + (is_folder ? Concat(path.ends_with('/') ? "" : "/",
                                                TableFilesInFolder(kFormat))
                                       : "");
}

template <TableFormat kFormat>
bool HasTableFiles(const InspectedFile& file) {
  if (file.is_folder)
    return FindFiles(PatternOfTables<kFormat>(file.path, true)).ok();
  // Other writers of streams lay their schemas out in other ways.
  return kFormat == TableFormat::kIpc &&
         file.head.starts_with("\xff\xff\xff\xff") &&
         (file.path.ends_with(".arrow") || file.path.ends_with(".arrows"));
}

template <TableFormat kFormat>
absl::StatusOr<FileInfo> InspectTableFile(const InspectedFile& file) {
  return InspectColumns(RowsOfTableFiles(
      kFormat, PatternOfTables<kFormat>(file.path, file.is_folder), {}));
}

template <TableFormat kFormat>
StarterItems TableFileStarter(const StarterInput& input) {
  const std::string& path = input.file.path;
  const std::string files =
      !input.file.is_folder
          ? input.path
          : input.quote(PatternOfTables<kFormat>(
                IsUrl(path) ? Redact(path)
                            : std::filesystem::absolute(path).native(),
                true));
  return ColumnsStarter(input,
                        Concat(input.info.format, ":\n      files: ", files),
                        "block_shuffle: {seed: 1}");
}

}  // namespace

Format ParquetFormat() {
  return {
      .name = "parquet",
      .signatures = {{"a Parquet file", "read it with parquet", "PAR1"}},
      .sources =
          {{"parquet",
            Concat("Reads the rows of Parquet files, with random access. Page "
                   "checksums are verified if the file has them.",
                   kColumnsSummary),
            {"files", "columns"},
            [](const Files& files, const std::optional<ColumnList>& columns) {
              return Parquet(files, columns.value_or(ColumnList()));
            }}},
      .guess = HasTableFiles<TableFormat::kParquet>,
      .inspect = InspectTableFile<TableFormat::kParquet>,
      .starter = TableFileStarter<TableFormat::kParquet>};
}

Format ArrowFormat() {
  return {.name = "arrow",
          .signatures = {{"an Arrow file", "read it with arrow", "ARROW1"},
                         {"an Arrow stream", "read it with arrow",
                          "\xff\xff\xff\xff", 0, HasArrowSchema}},
          .sources = {{"arrow",
                       Concat("Reads the rows of Arrow IPC files or streams, "
                              "with random access. This includes Feather files "
                              "and saved Hugging Face datasets.",
                              kColumnsSummary,
                              " Set `mmap` to false to read the files instead "
                              "of memory-mapping them."),
                       {"files", "columns", "mmap"},
                       [](const Files& files,
                          const std::optional<ColumnList>& columns,
                          std::optional<bool> mmap) {
                         return ArrowFiles(WithMmap(files, mmap),
                                           columns.value_or(ColumnList()));
                       }}},
          .guess = HasTableFiles<TableFormat::kIpc>,
          .inspect = InspectTableFile<TableFormat::kIpc>,
          .starter = TableFileStarter<TableFormat::kIpc>};
}

}  // namespace internal
}  // namespace mirrorfeed
