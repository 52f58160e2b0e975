// The memory through which data travels to one device.

#ifndef MIRRORFEED_DEVICES_TRANSFER_BUFFERS_H_
#define MIRRORFEED_DEVICES_TRANSFER_BUFFERS_H_

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/buffer.h"
#include "devices/interface/device.h"
#include "devices/interface/device_allocator.h"

namespace mirrorfeed::internal {

enum class Region : uint8_t {
  kHost,    // Written in ordinary host memory, and left there.
  kStaged,  // Written in pinned memory, and copied to the device.
  kDevice,  // Written on the device, by a kernel.
};

// A number of bytes for each Region. The arithmetic saturates.
struct RegionSizes {
  int64_t& operator[](Region region) {
    if (region == Region::kHost) return host;
    return region == Region::kStaged ? staged : device;
  }
  int64_t total() const;
  void Add(const RegionSizes& other, int64_t times = 1);
  // Makes room for one TransferBuffers::Take.
  void AddRange(Region region, int64_t bytes);

  int64_t host = 0;
  int64_t staged = 0;
  int64_t device = 0;
};

// What a range takes up in a region. Even an empty one has its own address.
constexpr int64_t AlignedSize(int64_t bytes) {
  return RoundUp(std::max<int64_t>(bytes, 1), kAlignment);
}

// Where a range lies. `host` is null in Region::kDevice, and the two are equal
// in Region::kHost.
struct Address {
  std::byte* host = nullptr;
  std::byte* device = nullptr;
};

// A bump allocator for each Region of one device. For one thread at a time.
class TransferBuffers {
 public:
  // Grows the regions that are smaller than `sizes`, which loses their
  // contents. Those must not be in use.
  absl::Status Reserve(const DeviceAllocator& allocator,
                       const RegionSizes& sizes);
  bool Holds(const RegionSizes& sizes) const;

  // Hands out the next bytes of a region, which must have been reserved.
  Address Take(Region region, int64_t bytes) {
    const int64_t offset = used_[region];
    used_[region] += AlignedSize(bytes);
    assert(Holds(used_));
    if (region == Region::kHost)
      return {host_.data() + offset, host_.data() + offset};
    if (region == Region::kDevice) return {nullptr, device_.data() + offset};
    return {pinned_.data() + offset, staged_.data() + offset};
  }

  // Queues one copy of all that has been taken of Region::kStaged.
  absl::Status CopyToDevice(Stream& stream) const;

  const RegionSizes& used() const { return used_; }
  int64_t capacity() const {
    return host_.size() + pinned_.size() + staged_.size() + device_.size();
  }

  // Takes back all ranges, and keeps the memory.
  void Rewind() { used_ = {}; }

 private:
  Buffer host_;
  Buffer pinned_;
  Buffer staged_;  // The device's copy of `pinned_`.
  Buffer device_;
  // Those that they have replaced: at most twice their size in all.
  std::vector<Buffer> outgrown_;
  RegionSizes used_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_TRANSFER_BUFFERS_H_
