#include "formats/src/tokens/llmc.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "formats/src/common/stored_array.h"
#include "kernels/interface/numeric.h"

namespace mirrorfeed::internal {
namespace {

// It has 256 int32s: these three, and zeros.
struct LlmcHeader {
  int32_t magic;
  int32_t version;
  int32_t tokens;
};
constexpr int64_t kLlmcHeaderBytes = 1024;

struct LlmcKind {
  int32_t magic;
  int32_t version;
  DType dtype;
};
constexpr std::array kLlmcKinds = {LlmcKind{20240520, 1, DType::kUInt16},
                                   LlmcKind{20240801, 7, DType::kUInt32}};

}  // namespace

absl::StatusOr<std::optional<StoredArray>> ParseLlmcHeader(
    std::string_view bytes) {
  if (bytes.size() < sizeof(LlmcHeader)) return std::nullopt;
  const auto header = Load<LlmcHeader>(bytes.data());
  const auto* const kind =
      std::ranges::find(kLlmcKinds, header.magic, &LlmcKind::magic);
  if (kind == kLlmcKinds.end()) return std::nullopt;
  if (header.version != kind->version) {
    return DataLoss("has llm.c's magic number ", header.magic,
                    " with the version ", header.version, "; only ",
                    kind->version, " is read");
  }
  if (header.tokens < 0)
    return DataLoss("its llm.c header gives ", header.tokens, " tokens");
  return StoredArray{.dtype = kind->dtype,
                     .shape = {header.tokens},
                     .offset = kLlmcHeaderBytes};
}

}  // namespace mirrorfeed::internal
