#ifndef MIRRORFEED_VISION_BLOCK_CACHE_H_
#define MIRRORFEED_VISION_BLOCK_CACHE_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "vision/src/gpu_image_api.h"

namespace mirrorfeed::internal {

// An allocator for nvJPEG that frees nothing until it is destroyed, since a
// free waits for the whole device and can deadlock NCCL. For one thread at a
// time.
class BlockCache {
 public:
  explicit BlockCache(JpegMemory::Allocate allocate)
      : allocate_(std::move(allocate)) {}

  absl::StatusOr<void*> Take(int64_t bytes);
  // Queued work may still use it.
  void GiveBack(void* block);
  // Says that the work is done, so what was given back can be taken again.
  void Recycle();

 private:
  JpegMemory::Allocate allocate_;
  std::map<void*, Buffer> taken_;
  std::vector<Buffer> given_back_;
  std::multimap<int64_t, Buffer> free_by_size_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_BLOCK_CACHE_H_
