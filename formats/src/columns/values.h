#ifndef MIRRORFEED_FORMATS_SRC_COLUMNS_VALUES_H_
#define MIRRORFEED_FORMATS_SRC_COLUMNS_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// Neither dtype is string or complex. Floats round, and any other change of a
// value is an error.
absl::Status CastExactly(DType from, const std::byte* in, int64_t count,
                         DType to, std::byte* out);

// Reads a number or a bool by the same rule, so "3.0" is an integer. It returns
// false for any other text, and for a number that does not fit.
using ValueParser = bool (*)(std::string_view text, std::byte* out);
// Null for string and complex.
ValueParser ParserOf(DType dtype);
// Why that parser has refused the text.
absl::Status NotAValue(std::string_view text, DType dtype);

// The first of bool, int64, uint64 and float64 that the text is written as.
// None for any other text, and for an integer that is too large for those.
std::optional<DType> DTypeOfText(std::string_view text);

// One that holds values of both, which DTypeOfText has given; or else string.
DType CommonDType(DType a, DType b);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COLUMNS_VALUES_H_
