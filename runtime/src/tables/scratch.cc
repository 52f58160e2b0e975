#include "runtime/interface/tables/scratch.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

Scratch::~Scratch() {
  // In reverse, so that the same requests find the same buffers again.
  for (; !taken_.empty(); taken_.pop_back())
    pool_.ReturnScratch(std::move(taken_.back()));
}

absl::StatusOr<std::byte*> Scratch::Take(int64_t bytes) {
  if (in_use_ == taken_.size() || taken_[in_use_].size() < bytes) {
    MF_ASSIGN_OR_RETURN(Buffer buffer, pool_.TakeScratch(bytes));
    taken_.resize(std::max(taken_.size(), in_use_ + 1));
    taken_[in_use_] = std::move(buffer);
  }
  return taken_[in_use_++].data();
}

absl::StatusOr<FieldPointers> Scratch::TakeLike(Outputs wanted,
                                                const Layout& layout,
                                                int64_t count) {
  FieldPointers pointers(wanted.size());
  for (size_t field = 0; field < wanted.size(); ++field) {
    if (wanted[field] == nullptr) continue;
    MF_ASSIGN_OR_RETURN(pointers[field],
                        Take(SaturatingMultiply(count, layout.bytes(field))));
  }
  return pointers;
}

absl::StatusOr<FieldPointers> Scratch::Complete(Outputs out,
                                                const Layout& layout,
                                                int64_t count) {
  FieldPointers pointers(out.begin(), out.end());
  for (size_t field = 0; field < out.size(); ++field) {
    if (out[field] != nullptr) continue;
    MF_ASSIGN_OR_RETURN(pointers[field],
                        Take(SaturatingMultiply(count, layout.bytes(field))));
  }
  return pointers;
}

}  // namespace mirrorfeed::internal
