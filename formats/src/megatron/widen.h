#ifndef MIRRORFEED_FORMATS_MEGATRON_WIDEN_H_
#define MIRRORFEED_FORMATS_MEGATRON_WIDEN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// Converts `count` integers, which need not be aligned. Returns the first that
// does not fit. Meanwhile it brings the start of `later` into the cache.
std::optional<std::string> WidenTokens(DType dtype, const std::byte* tokens,
                                       int64_t count, int32_t* out,
                                       std::span<const std::byte> later = {});

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_WIDEN_H_
