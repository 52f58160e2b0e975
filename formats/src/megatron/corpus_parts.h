// The folder in which one worker writes its part of a corpus. Errors name the
// file.

#ifndef MIRRORFEED_FORMATS_MEGATRON_CORPUS_PARTS_H_
#define MIRRORFEED_FORMATS_MEGATRON_CORPUS_PARTS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/interface/corpus_writer.h"

namespace mirrorfeed::internal {

// Each list's file starts with so much room for its header.
inline constexpr int64_t kListHeaderBytes = 128;

struct CorpusPart {
  // None unless `folder` holds a whole part.
  static std::optional<CorpusPart> Load(const std::filesystem::path& folder);
  // Records `size` and `run`, once the files are closed.
  absl::Status Save() const;

  // The one that would follow the corpus's prefix with `suffix`.
  std::filesystem::path file(const std::string& suffix) const {
    return folder / ("new" + suffix);
  }
  std::filesystem::path tokens_file() const { return file(".bin"); }
  // An int32 for each document.
  std::filesystem::path lengths_file() const { return folder / "lengths"; }

  // From uint16 to int32.
  absl::Status WidenTokens();

  std::filesystem::path folder;
  CorpusSize size = {};
  // See CorpusWriter::Finish.
  std::string run = {};
};

// Appends the others to the first, and gives that its index. `lists` are the
// fields other than the tokens.
absl::StatusOr<CorpusSize> JoinParts(std::span<CorpusPart> parts,
                                     const ElementSpec& lists);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_CORPUS_PARTS_H_
