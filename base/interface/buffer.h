// Owned memory, and the allocator of host memory.

#ifndef MIRRORFEED_BASE_BUFFER_H_
#define MIRRORFEED_BASE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "base/interface/budget.h"

namespace mirrorfeed::internal {

// The alignment of every buffer and of every delivered tensor: cudaMalloc's.
inline constexpr int64_t kAlignment = 256;

// Move-only host, pinned, mapped or device memory.
class Buffer {
 public:
  using Release = std::function<void(std::byte*)>;

  Buffer() = default;
  Buffer(std::byte* data, int64_t size, Release release)
      : data_(data, std::move(release)), size_(size) {}

  // The charge lasts as long as the memory.
  void AddCharge(Charge charge) { charges_.push_back(std::move(charge)); }

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return data_ ? size_ : 0; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  absl::InlinedVector<Charge, 1> charges_;
  std::unique_ptr<std::byte, Release> data_;
  int64_t size_ = 0;
};

// Neither counts against a budget; see MemoryPool.

// Uninitialised memory, never null. Large sizes come from AllocatePages.
absl::StatusOr<Buffer> AllocateHost(int64_t bytes);

// Whole, untouched pages; huge ones where the kernel has them, because random
// gathers are bound by the TLB.
absl::StatusOr<Buffer> AllocatePages(int64_t bytes);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_BUFFER_H_
