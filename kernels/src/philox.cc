#include "kernels/interface/philox.h"

#include <algorithm>
#include <array>

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kRounds = 10;
constexpr int kWordsPerBlock = 4;

constexpr uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
constexpr uint32_t High(uint64_t value) { return Low(value >> 32); }

void GenerateBlock(PhiloxStream philox, uint64_t block, uint32_t* words) {
  uint32_t a = Low(block);
  uint32_t b = High(block);
  uint32_t c = Low(philox.stream);
  uint32_t d = High(philox.stream);
#pragma GCC unroll 10
  for (uint32_t round = 0; round < kRounds; ++round) {
    const uint64_t first = uint64_t{0xD2511F53U} * a;
    const uint64_t second = uint64_t{0xCD9E8D57U} * c;
    a = High(second) ^ b ^ (Low(philox.key) + round * 0x9E3779B9U);
    b = Low(second);
    c = High(first) ^ d ^ (High(philox.key) + round * 0xBB67AE85U);
    d = Low(first);
  }
  words[0] = a;
  words[1] = b;
  words[2] = c;
  words[3] = d;
}

// Writes as much of the block that holds word `first` as `words` has room for.
size_t GeneratePartOfBlock(PhiloxStream philox, uint64_t first,
                           std::span<uint32_t> words) {
  std::array<uint32_t, kWordsPerBlock> block;
  GenerateBlock(philox, first / kWordsPerBlock, block.data());
  const size_t offset = first % kWordsPerBlock;
  const size_t count = std::min(words.size(), block.size() - offset);
  std::copy_n(block.begin() + offset, count, words.begin());
  return count;
}

}  // namespace

void PhiloxStream::Generate(uint64_t first, std::span<uint32_t> words) const {
  size_t done = GeneratePartOfBlock(*this, first, words);
  const size_t blocks = (words.size() - done) / kWordsPerBlock;
  RunVectorized([philox = *this, block = (first + done) / kWordsPerBlock,
                 blocks, out = words.data() + done] {
    for (size_t i = 0; i < blocks; ++i) {
      GenerateBlock(philox, block + i, out + i * kWordsPerBlock);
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
      GenerateBlock({key, streams[i]}, blocks[i], words + i * kWordsPerBlock);
  });
}

}  // namespace mirrorfeed::internal
