#include "kernels/interface/philox.h"

#include <algorithm>
#include <array>

#include "kernels/interface/random_block.h"
#include "kernels/interface/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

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

#ifdef __x86_64__
// Writes blocks from `first` on, eight at a time, and returns how many. Each
// word has a lane of 64 bits, whose high half is ignored. GCC's own loop packs
// the words after every product, and takes three times as long.
[[gnu::target("avx2")]] size_t GenerateWithAvx2(PhiloxStream philox,
                                                uint64_t first, size_t count,
                                                uint32_t* words) {
  constexpr size_t kLanes = 4;
  constexpr size_t kAtOnce = 2 * kLanes;  // The halves hide each other's waits.
  struct Blocks {
    __m256i a, b, c, d;
  };
  const __m256i first_factor = _mm256_set1_epi64x(kPhiloxFirstFactor);
  const __m256i second_factor = _mm256_set1_epi64x(kPhiloxSecondFactor);
  size_t done = 0;
  for (; done + kAtOnce <= count; done += kAtOnce) {
    std::array<Blocks, 2> halves;
    for (size_t i = 0; i < halves.size(); ++i) {
      // In the order that unpacking undoes.
      const __m256i block = _mm256_set1_epi64x(first + done + i * kLanes) +
                            _mm256_setr_epi64x(0, 2, 1, 3);
      halves[i] = {block, _mm256_srli_epi64(block, 32),
                   _mm256_set1_epi64x(philox.stream),
                   _mm256_set1_epi64x(philox.stream >> 32)};
    }
#pragma GCC unroll 10
    for (uint64_t round = 0; round < kPhiloxRounds; ++round) {
      const __m256i low_key =
          _mm256_set1_epi64x(philox.key + round * kPhiloxLowStep);
      const __m256i high_key =
          _mm256_set1_epi64x((philox.key >> 32) + round * kPhiloxHighStep);
      for (auto& [a, b, c, d] : halves) {
        const __m256i left = _mm256_mul_epu32(a, first_factor);
        const __m256i right = _mm256_mul_epu32(c, second_factor);
        a = _mm256_srli_epi64(right, 32) ^ b ^ low_key;
        b = right;
        c = _mm256_srli_epi64(left, 32) ^ d ^ high_key;
        d = left;
      }
    }
    for (const auto& [a, b, c, d] : halves) {
      constexpr int kOddWords = 0b10101010;
      const __m256i front =
          _mm256_blend_epi32(a, _mm256_slli_epi64(b, 32), kOddWords);
      const __m256i back =
          _mm256_blend_epi32(c, _mm256_slli_epi64(d, 32), kOddWords);
      auto* const out = reinterpret_cast<__m256i*>(words);
      _mm256_storeu_si256(out, _mm256_unpacklo_epi64(front, back));
      _mm256_storeu_si256(out + 1, _mm256_unpackhi_epi64(front, back));
      words += kLanes * kWordsPerBlock;
    }
  }
  return done;
}
#endif

void GenerateBlocks(PhiloxStream philox, uint64_t first, size_t count,
                    uint32_t* words) {
  size_t done = 0;
#ifdef __x86_64__
  if (HasAvx2()) done = GenerateWithAvx2(philox, first, count, words);
#endif
  for (; done < count; ++done)
    PhiloxBlock(philox, first + done, words + done * kWordsPerBlock);
}

}  // namespace

void PhiloxStream::Generate(uint64_t first, std::span<uint32_t> words) const {
  size_t done = GeneratePartOfBlock(*this, first, words);
  const size_t blocks = (words.size() - done) / kWordsPerBlock;
  GenerateBlocks(*this, (first + done) / kWordsPerBlock, blocks,
                 words.data() + done);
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
