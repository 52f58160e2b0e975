// Writing a Megatron corpus, by workers that share only its folder.
//
// Each writes its part in a hidden folder beside the corpus, and renames that
// when it is whole. Whoever then finds all the parts joins them, and puts the
// corpus in its place. Errors name the file.

#ifndef MIRRORFEED_FORMATS_CORPUS_WRITER_H_
#define MIRRORFEED_FORMATS_CORPUS_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"

namespace mirrorfeed::internal {

struct CorpusTarget {
  // It may also end in .idx or .bin.
  std::filesystem::path prefix;
  // A document's fields: "tokens", and any other lists.
  ElementSpec fields;
  // Of the tokens: uint16 or int32. By default, the first that holds them all.
  std::optional<DType> dtype = std::nullopt;
  bool overwrite = false;
  int64_t workers = 1;
  int64_t worker_index = 0;
};

struct CorpusSize {
  int64_t documents = 0;
  int64_t tokens = 0;
  DType dtype = DType::kUInt16;
};

struct FinishedPart {
  CorpusSize own;
  // If this worker has joined the parts.
  std::optional<CorpusSize> whole = std::nullopt;
  // Otherwise, the workers that had not finished theirs.
  std::vector<int64_t> missing = {};
};

// One worker's part. If it is destroyed unfinished, it removes what it has
// written. For one thread at a time.
class CorpusWriter {
 public:
  static absl::StatusOr<std::unique_ptr<CorpusWriter>> Create(
      const CorpusTarget& target);
  virtual ~CorpusWriter() = default;

  // A document: the values of each field, in their order.
  virtual absl::Status Add(
      std::span<const std::span<const std::byte>> lists) = 0;

  // `run` is kept with the part. Those for whose `run` `is_same` gives false
  // are left over from something else, and count as missing.
  virtual absl::StatusOr<FinishedPart> Finish(
      std::string_view run,
      absl::FunctionRef<bool(std::string_view)> is_same) = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_CORPUS_WRITER_H_
