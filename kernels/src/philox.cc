#include "kernels/interface/philox.h"

#include <algorithm>
#include <array>

#include "kernels/interface/random_block.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kWordsPerBlock = 4;

// Writes as much of the block that holds word `first` as `words` has room for.
size_t GeneratePartOfBlock(PhiloxStream philox, uint64_t first,
                           std::span<uint32_t> words) {
  std::array<uint32_t, kWordsPerBlock> block;
  PhiloxBlock(philox, first / kWordsPerBlock, block.data());
  const size_t offset = first % kWordsPerBlock;
  const size_t count = std::min(words.size(), block.size() - offset);
  std::copy_n(block.begin() + offset, count, words.begin());
  return count;
}

}  // namespace

void PhiloxStream::Generate(uint64_t first, std::span<uint32_t> words) const {
  size_t done = GeneratePartOfBlock(*this, first, words);
  const size_t blocks = (words.size() - done) / kWordsPerBlock;
  RunWidest([philox = *this, block = (first + done) / kWordsPerBlock, blocks,
             out = words.data() + done] {
    for (size_t i = 0; i < blocks; ++i) {
      PhiloxBlock(philox, block + i, out + i * kWordsPerBlock);
    }
  });
  done += blocks * kWordsPerBlock;
  if (done < words.size()) {
    GeneratePartOfBlock(*this, first + done, words.subspan(done));
  }
}

uint64_t PhiloxStream::Word64(uint64_t index) const {
  std::array<uint32_t, 2> words;
  GeneratePartOfBlock(*this, 2 * index, words);
  return words[0] | (uint64_t{words[1]} << 32);
}

void GeneratePhiloxBlocks(uint64_t key, std::span<const uint64_t> streams,
                          const uint64_t* blocks, uint32_t* words) {
  RunVectorized([=] {
    for (size_t i = 0; i < streams.size(); ++i)
      PhiloxBlock({key, streams[i]}, blocks[i], words + i * kWordsPerBlock);
  });
}

}  // namespace mirrorfeed::internal
