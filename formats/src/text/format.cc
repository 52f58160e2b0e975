// Text files, a line to a row.

#include "formats/interface/format.h"

#include <cstdint>
#include <optional>

#include "formats/src/common/inspect_helpers.h"
#include "formats/src/common/record_source.h"
#include "formats/src/text/lines.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed {

Dataset TextLines(const Files& files, const RecordOptions& options,
                  std::optional<int64_t> offset) {
  return internal::RecordSource("TextLines", files,
                                internal::MakeLinesParser(offset), options);
}

namespace internal {
namespace {

bool IsTextFile(const InspectedFile& file) {
  // UTF-16 has zeros, and the parser's error names it.
  return !file.is_folder &&
         (file.head.starts_with("\xff\xfe") || LooksLikeText(file.head));
}

absl::StatusOr<FileInfo> InspectTextFile(const InspectedFile& file) {
  return InspectRecords(file, MakeLinesParser());
}

StarterItems TextStarter(const StarterInput& input) {
  return {RecordSourceItem("text_lines", input), kStarterWindowShuffle};
}

}  // namespace

Format TextFormat() {
  return {.name = "text",
          .sources = {RecordSourceBuilder(
              "text_lines",
              "Reads each line of text into the field `line`, starting at byte "
              "`offset`. LF or CRLF ends a line. A UTF-8 byte-order mark is "
              "dropped.",
              {"offset"}, TextLines)},
          .guess = IsTextFile,
          .is_last_guess = true,
          .inspect = InspectTextFile,
          .starter = TextStarter};
}

}  // namespace internal
}  // namespace mirrorfeed
