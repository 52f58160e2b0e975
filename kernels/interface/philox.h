// Philox4x32-10 (Salmon et al., 2011), the counter-based generator behind every
// random choice. Any word can be had without computing those before it.

#ifndef MIRRORFEED_KERNELS_PHILOX_H_
#define MIRRORFEED_KERNELS_PHILOX_H_

#include <cstdint>
#include <span>

namespace mirrorfeed::internal {

// An endless run of 32-bit words. Block n has the key `key` and the counter
// (n, `stream`), each as two words with the low one first.
struct PhiloxStream {
  uint64_t key = 0;
  uint64_t stream = 0;

  // Writes the words from position `first` on.
  void Generate(uint64_t first, std::span<uint32_t> words) const;

  // The words at 2 × `index` and after it, the first one low.
  uint64_t Word64(uint64_t index) const;
};

// Writes block `blocks[i]` of stream `streams[i]` to the four words from 4 × i
// on. Many short streams fill SIMD's lanes this way, as one long one does.
void GeneratePhiloxBlocks(uint64_t key, std::span<const uint64_t> streams,
                          const uint64_t* blocks, uint32_t* words);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_PHILOX_H_
