#include "kernels/interface/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "base/interface/arithmetic.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/philox.h"
#include "kernels/interface/random_block.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kDrawsPerBlock = 4;
// So that all of a tile's arrays stay in the first-level cache.
constexpr int64_t kTileBlocks = 256;
constexpr int64_t kTileDraws = kTileBlocks * kDrawsPerBlock;

// Works on numbers of type T, of which a complex value has two. Elements are
// cut into pieces of at most a tile, and small ones share a tile.
template <typename T>
class NoiseAdder {
 public:
  NoiseAdder(const Noise& noise, const std::byte* in, std::byte* out)
      : noise_(noise),
        parts_(IsComplex(noise.dtype) ? 2 : 1),
        size_(noise.values * parts_),
        plane_(noise.plane * parts_),
        period_(noise.deviations.size() > 1
                    ? plane_ * std::ssize(noise.deviations)
                    : 1),
        in_(reinterpret_cast<const T*>(in)),
        out_(reinterpret_cast<T*>(out)) {}

  void Run(std::span<const uint64_t> keys) {
    // If it can, each piece starts at the first channel, and so keeps
    // `scales_`.
    const int64_t unit = period_ * kDrawsPerBlock;
    const int64_t longest =
        unit <= kTileDraws ? kTileDraws / unit * unit : kTileDraws;
    for (const uint64_t key : keys) {
      for (int64_t first = 0; first < size_; first += longest)
        Queue(key, {first, std::min(longest, size_ - first)});
    }
    Flush();
  }

 private:
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

  // A range of an element's numbers.
  struct Piece {
    int64_t first;
    int64_t count;
  };

  void Queue(uint64_t key, Piece piece) {
    const int64_t count = CeilDivide(piece.count, kDrawsPerBlock);
    if (block_count_ + count > kTileBlocks) Flush();
    for (int64_t i = 0; i < count; ++i) {
      streams_[block_count_ + i] = key;
      blocks_[block_count_ + i] = piece.first / kDrawsPerBlock + i;
    }
    block_count_ += count;
    pieces_[piece_count_++] = piece;
  }

  void Flush() {
    GeneratePhiloxBlocks(noise_.seed, std::span(streams_).first(block_count_),
                         blocks_.data(), words_.data());
    RunVectorized([words = words_.data(), draws = draws_.data(),
                   count = block_count_ * kDrawsPerBlock] {
      for (int64_t i = 0; i < count; i += 2)
        BoxMuller(words[i], words[i + 1], draws + i);
    });
    const float* draws = draws_.data();
    for (const Piece& piece : std::span(pieces_).first(piece_count_)) {
      SetScales(piece);
      RunVectorized([in = in_, out = out_, scales = scales_.data(), draws,
                     count = piece.count] {
        for (int64_t i = 0; i < count; ++i) {
          out[i] = Convert<T>(
              Canonical(Convert<Real>(in[i]) + scales[i] * draws[i]));
        }
      });
      in_ += piece.count;
      out_ += piece.count;
      draws += RoundUp(piece.count, kDrawsPerBlock);
    }
    block_count_ = piece_count_ = 0;
  }

  void SetScales(Piece piece) {
    const int64_t phase = piece.first == 0 ? 0 : piece.first % period_;
    if (phase == scaled_.first && piece.count <= scaled_.count) return;
    scaled_ = {phase, piece.count};
    const double share = parts_ == 2 ? std::numbers::sqrt2 / 2 : 1;
    const int64_t plane = period_ > 1 ? plane_ : kTileDraws;
    size_t channel = phase / plane;
    for (int64_t i = 0, left = plane - phase % plane; i < piece.count;
         i += left, left = plane) {
      std::fill_n(scales_.data() + i, std::min(left, piece.count - i),
                  static_cast<Real>(noise_.deviations[channel] * share));
      if (++channel == noise_.deviations.size()) channel = 0;
    }
  }

  const Noise& noise_;
  const int64_t parts_;
  const int64_t size_;
  const int64_t plane_;
  const int64_t period_;
  // Where the first piece in the queue lies.
  const T* in_;
  T* out_;

  int64_t block_count_ = 0;
  int64_t piece_count_ = 0;
  // What `scales_` is for, within the period.
  Piece scaled_ = {0, 0};
  std::array<Piece, kTileBlocks> pieces_;
  std::array<uint64_t, kTileBlocks> streams_;
  std::array<uint64_t, kTileBlocks> blocks_;
  std::array<uint32_t, kTileDraws> words_;
  std::array<float, kTileDraws> draws_;
  std::array<Real, kTileDraws> scales_;
};

}  // namespace

void ApplyNoise(const Noise& noise, std::span<const uint64_t> keys,
                const std::byte* in, std::byte* out) {
  if (noise.values == 0) return;
  VisitNumeric(noise.dtype, [&]<typename T>(T) {
    if constexpr (kIsComplex<T>) {
      NoiseAdder<decltype(T::real)>(noise, in, out).Run(keys);
    } else if constexpr (std::is_floating_point_v<T> || kIsHalf<T>) {
      NoiseAdder<T>(noise, in, out).Run(keys);
    }
  });
}

}  // namespace mirrorfeed::internal
