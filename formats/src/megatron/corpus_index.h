// The layout of a Megatron corpus's .idx file.

#ifndef MIRRORFEED_FORMATS_MEGATRON_CORPUS_INDEX_H_
#define MIRRORFEED_FORMATS_MEGATRON_CORPUS_INDEX_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "io/interface/data_file.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

inline constexpr std::string_view kCorpusMagic("MMIDIDX\0\0", 9);
inline constexpr std::string_view kTokensField = "tokens";

struct CorpusIndex {
  // Reads all but the tables, and checks the size. Errors do not name the file.
  static absl::StatusOr<CorpusIndex> Read(const DataFile& file);

  // The file is Header(), the three tables, and Trailer(). That is empty unless
  // there are `lists`, and Megatron does not look at it.
  std::string Header() const;
  std::string Trailer() const;

  // Where the tables start, and the last one ends.
  static constexpr int64_t kLengthsAt = 34;
  int64_t offsets_at() const { return kLengthsAt + 4 * sequences; }
  int64_t bounds_at() const { return offsets_at() + 8 * sequences; }
  int64_t end() const { return bounds_at() + 8 * bounds; }

  DType dtype = DType::kInt32;
  int64_t sequences = 0;
  int64_t bounds = 0;
  // The names of further lists, with an item for each token.
  std::vector<std::string> lists = {};
};

// It becomes part of a file's name.
bool IsListName(std::string_view name);

// What follows a corpus's prefix in the name of that list's file.
std::string ListSuffix(std::string_view name);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_CORPUS_INDEX_H_
