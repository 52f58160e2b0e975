#ifndef MIRRORFEED_FORMATS_TOKENS_TOKEN_FILES_H_
#define MIRRORFEED_FORMATS_TOKENS_TOKEN_FILES_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "io/interface/data_file.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// How to read a file with no header; see TokenOptions.
struct HeaderlessTokenOptions {
  std::optional<DType> dtype = std::nullopt;
  std::optional<int64_t> offset = std::nullopt;
  bool drop_remainder = false;
};

// The integers in a file of NumPy's, of llm.c's, or with no header. One that is
// cut short may end in a row that fails. Other errors do not name the file.
absl::StatusOr<Array> TokensOf(const DataFilePtr& file,
                               const HeaderlessTokenOptions& options);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TOKENS_TOKEN_FILES_H_
