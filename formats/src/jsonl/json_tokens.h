#ifndef MIRRORFEED_FORMATS_SRC_JSONL_JSON_TOKENS_H_
#define MIRRORFEED_FORMATS_SRC_JSONL_JSON_TOKENS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "formats/src/jsonl/json_abi.h"

namespace mirrorfeed::internal {

using JsonToken = MirrorfeedJsonToken;

inline std::string_view TextOfToken(const JsonToken& token) {
  return {token.text, token.size};
}

// Calls `visit` with the first token of each value of an array.
template <typename Visitor>
void ForEachJsonValue(const JsonToken& array, Visitor visit) {
  for (const JsonToken* value = &array + 1; value < &array + array.span;
       value += value->span)
    visit(*value);
}

// Calls `visit(key, value)` for each member of an object.
template <typename Visitor>
void ForEachJsonMember(const JsonToken& object, Visitor visit) {
  for (const JsonToken* key = &object + 1; key < &object + object.span;
       key += 1 + key[1].span)
    visit(key[0], key[1]);
}

// Loads the module when it is first called.
absl::Status CheckJsonModule();

// As MirrorfeedJsonLines. It stops at the first error.
absl::Status ParseJsonLines(
    std::span<const std::string_view> lines,
    absl::FunctionRef<int32_t(std::string_view)> find,
    absl::FunctionRef<absl::Status(size_t, const JsonToken&)> visit);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_JSONL_JSON_TOKENS_H_
