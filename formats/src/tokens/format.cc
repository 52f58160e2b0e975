// Files of tokens: llm.c's, NumPy's, and those with no header.

#include "formats/interface/format.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/interface/errors.h"
#include "formats/src/common/inspect_helpers.h"
#include "formats/src/tokens/llmc.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<FileInfo> InspectLlmcTokens(const InspectedFile& file) {
  MF_ASSIGN_OR_RETURN(const std::optional<StoredArray> header,
                      Annotate(file.path, ParseLlmcHeader(file.stored.text())));
  if (!header) return DataLoss(file.path, ": it is cut short, or compressed");
  return InspectArray("token",
                      Annotate(file.path, ToTensor(file.stored, *header)));
}

StarterItems TokensStarter(const StarterInput& input) {
  return {Concat("token_windows: {files: ", input.path, ", length: ",
                 std::clamp<int64_t>(input.info.rows - 1, 1, 1024), "}"),
          kStarterGlobalShuffle};
}

}  // namespace

Format TokensFormat() {
  using std::optional;
  constexpr std::string_view kDescription = "an llm.c token file";
  constexpr std::string_view kAdvice = "read it with token_windows";
  const SourceBuilder source = {
      "token_windows",
      "Cuts token files into windows of `length` tokens that start `stride` "
      "(default `length`) apart. Yields the int32 fields `inputs` and "
      "`targets`, which is shifted by one token. A file needs `dtype` unless "
      "it has a .npy or llm.c header. Set `mmap` to false to read the files "
      "instead of memory-mapping them.",
      {"files", "length", "stride", "dtype", "offset", "drop_remainder",
       "mmap"},
      [](const Files& files, int64_t length, optional<int64_t> stride,
         optional<DType> dtype, optional<int64_t> offset, optional<bool> drop,
         optional<bool> mmap) {
        return TokenWindows(
            WithMmap(files, mmap),
            {length, stride, dtype, offset, drop.value_or(false)});
      }};
  return {.name = "llm.c tokens",
          .signatures = {{kDescription, kAdvice, "\x88\xd8\x34\x01"},
                         {kDescription, kAdvice, "\xa1\xd9\x34\x01"}},
          .sources = {source},
          .needs_whole_file = true,
          .inspect = InspectLlmcTokens,
          .starter = TokensStarter};
}

}  // namespace mirrorfeed::internal
