// JSON Lines: an object on each line.

#include "formats/interface/format.h"

#include <optional>
#include <span>
#include <string>

#include "base/interface/errors.h"
#include "formats/src/columns/inspect_columns.h"
#include "formats/src/columns/text_rows.h"
#include "formats/src/common/inspect_helpers.h"
#include "formats/src/common/record_source.h"
#include "formats/src/jsonl/jsonl.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed {

Dataset JsonLines(const Files& files, const Columns& columns,
                  const RecordOptions& options) {
  return internal::RecordSourceFor(
      "JsonLines", files,
      [&](std::span<const internal::RecordFile> found) {
        return internal::MakeJsonLinesParser(found, columns);
      },
      options);
}

namespace internal {
namespace {

bool IsNamedJsonLines(const InspectedFile& file) {
  const std::string extension = ExtensionOfText(file.path);
  return !file.is_folder && (extension == ".jsonl" || extension == ".ndjson" ||
                             extension == ".json");
}

absl::StatusOr<FileInfo> InspectJsonLines(const InspectedFile& file) {
  const RecordFile one = {file.path, file.compression};
  return InspectColumns(file, MakeJsonLinesParser({&one, 1}, {}));
}

StarterItems JsonLinesStarter(const StarterInput& input) {
  return ColumnsStarter(input, RecordSourceItem("jsonl", input),
                        kStarterWindowShuffle);
}

}  // namespace

Format JsonLinesFormat() {
  return {.name = "jsonl",
          .sources = {RecordSourceBuilder(
              "jsonl",
              Concat("Reads JSON Lines files. Each line is an object, whose "
                     "keys are the columns.",
                     kColumnsSummary),
              {"columns"},
              [](const Files& files, const RecordOptions& options,
                 const std::optional<ColumnList>& columns) {
                return JsonLines(files, columns.value_or(ColumnList()),
                                 options);
              })},
          .guess = IsNamedJsonLines,
          .inspect = InspectJsonLines,
          .starter = JsonLinesStarter};
}

}  // namespace internal
}  // namespace mirrorfeed
