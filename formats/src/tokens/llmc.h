#ifndef MIRRORFEED_FORMATS_TOKENS_LLMC_H_
#define MIRRORFEED_FORMATS_TOKENS_LLMC_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "formats/src/common/stored_array.h"

namespace mirrorfeed::internal {

// What the header of one of llm.c's token files says; none for any other file.
absl::StatusOr<std::optional<StoredArray>> ParseLlmcHeader(
    std::string_view bytes);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TOKENS_LLMC_H_
