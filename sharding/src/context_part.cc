#include "sharding/interface/context_part.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<Binding> BindContextPart(const ContextPart& part,
                                        const FieldSpec& batch) {
  MF_RETURN_IF_ERROR(part.Check(batch));
  FieldSpec result = batch;
  if (int64_t& length = result.shape[1]; length != kUnknownDim)
    length = length / part.chunks * std::ssize(part.own);
  const auto copy_chunks = [part, rows = batch.shape[0],
                            bytes = FieldBytes(batch.dtype, batch.shape.Row()) /
                                    part.chunks](const Call& call) {
    std::byte* out = call.out[0];
    for (int64_t row = 0; row < call.count * rows; ++row) {
      for (const int64_t chunk : part.own) {
        out = std::copy_n(call.in[0] + (row * part.chunks + chunk) * bytes,
                          bytes, out);
      }
    }
    return absl::OkStatus();
  };
  return Binding{.output = {result}, .run = copy_chunks};
}

}  // namespace

ContextPart ContextPart::Of(const ParallelRank& context, ContextSplit split) {
  const auto [rank, size] = context;
  if (size == 1 || split == ContextSplit::kNone) return {};
  if (split == ContextSplit::kContiguous) return {size, {rank}};
  return {2 * size, {rank, 2 * size - 1 - rank}};
}

absl::Status ContextPart::Check(const FieldSpec& batch) const {
  if (batch.shape.size() < 2 || batch.dtype == DType::kString) {
    return InvalidArgument("field ", batch,
                           " has no sequence of numbers to cut; leave it out "
                           "of context_fields");
  }
  if (IsRagged(batch.shape)) {
    return InvalidArgument(
        "field ", batch,
        " is ragged, so context ranks cannot share it; pack or pad it, or "
        "leave it out of context_fields");
  }
  const int64_t length = batch.shape[1];
  if (length == kUnknownDim || length % chunks == 0) return absl::OkStatus();
  return InvalidArgument(
      "field '", batch.name, "' has rows of ", length, ", which cannot be cut ",
      "into ", chunks, " equal chunks for ", chunks / std::ssize(own),
      " context ranks; pack or pad it to a multiple of ", chunks, ", such as ",
      RoundUp(length, chunks), ", or leave it out of context_fields");
}

Function ContextPart::Cut() const {
  return PerField("context_split", [part = *this](const FieldSpec& batch) {
    return BindContextPart(part, batch);
  });
}

}  // namespace mirrorfeed::internal
