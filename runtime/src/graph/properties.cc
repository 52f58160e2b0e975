#include "runtime/interface/graph/properties.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace mirrorfeed::internal {

int64_t PaddingValue::number() const {
  int64_t result = 0;
  ApplyOp({.from = dtype, .to = DType::kInt64},
          reinterpret_cast<const std::byte*>(&value), 1,
          reinterpret_cast<std::byte*>(&result));
  return result;
}

void Inherit(const Properties& input, Properties& properties) {
  properties.prefetch = std::max(properties.prefetch, input.prefetch);
  properties.random_access &= input.random_access;
  properties.prefetches_freely |= input.prefetches_freely;
  properties.is_batch &= input.is_batch;
  if (input.worker) properties.worker = input.worker;
  properties.remembers_passes |= input.remembers_passes;
  properties.has_side_effects |= input.has_side_effects;
  properties.may_block |= input.may_block;
  properties.may_be_endless |= input.may_be_endless;
  properties.holds_bytes |= input.holds_bytes;
  properties.may_fail |= input.may_fail;
  properties.workload.Add(input.workload);
  properties.padding.insert(input.padding.begin(), input.padding.end());
  properties.provenance.reset();
}

void MarkEvaluated(Properties& properties) {
  properties.holds_bytes = true;
  properties.random_access = false;
  properties.provenance.reset();
}

}  // namespace mirrorfeed::internal
