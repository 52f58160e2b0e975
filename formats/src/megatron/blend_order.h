#ifndef MIRRORFEED_FORMATS_MEGATRON_BLEND_ORDER_H_
#define MIRRORFEED_FORMATS_MEGATRON_BLEND_ORDER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

// Which corpus each sample of Megatron's BlendedDataset comes from. Each choice
// depends on all before it, so they are made in order, but only as far as
// anyone has asked. Thread-safe.
class BlendOrder {
 public:
  static constexpr int64_t kMaxCorpora = 65536;

  struct Choice {
    int64_t corpus = 0;
    // Among that corpus's.
    int64_t sample = 0;
  };

  // `weights` have been divided by their sum.
  static absl::StatusOr<std::unique_ptr<const BlendOrder>> Of(
      std::vector<double> weights, int64_t samples);

  Choice operator[](int64_t sample) const;

 private:
  void ChooseUpTo(int64_t sample) const;

  std::vector<double> weights_;
  int64_t samples_ = 0;
  // The samples between two sets of `counts_`.
  int64_t block_ = 0;
  // Their entries before `chosen_` never change, and the rest are untouched.
  // A uint16 for each sample.
  Buffer corpora_;
  // An int64 for each block and corpus: what has been taken of it before.
  Buffer counts_;
  mutable std::atomic<int64_t> chosen_ = 0;
  mutable Mutex mutex_;
  mutable std::vector<double> taken_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_BLEND_ORDER_H_
