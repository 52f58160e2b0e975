// The kernel that crops, resizes, flips and normalises images that a GPU has
// decoded. This header holds all of its logic.

#ifndef MIRRORFEED_KERNELS_IMAGE_BATCH_H_
#define MIRRORFEED_KERNELS_IMAGE_BATCH_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/framing.h"
#include "kernels/interface/resident_gather.h"

namespace mirrorfeed::internal {

// One uint8 image on the device, and where its result goes.
struct ImagePiece {
  // Null for a row that only pads a batch, whose result is zeros.
  Pixels source;
  Framing framing;
  std::byte* out = nullptr;
};

// One launch: sources of any sizes, to results of one. All pointers are the
// device's.
struct ImageBatch {
  static constexpr int kMaxChannels = 4;

  const ImagePiece* pieces = nullptr;
  int64_t piece_count = 0;
  int32_t height = 0;
  int32_t width = 0;
  int channels = 0;
  // Whether results are [channels, height, width].
  bool is_planar = false;
  // What becomes of each of the 256 levels, by level and then channel. It
  // stands for any functions on values.
  const std::byte* levels = nullptr;
  int value_bytes = 0;
};

// Writes one pixel of a piece's result.
MF_HOST_DEVICE inline void MakePixel(const ImageBatch& batch,
                                     const ImagePiece& piece, int32_t pixel) {
  float sums[ImageBatch::kMaxChannels] = {};
  const bool is_padding = piece.source.data == nullptr;
  if (!is_padding) {
    const Taps down = piece.framing.y.TapsOf(pixel / batch.width);
    const Taps along = piece.framing.x.TapsOf(pixel % batch.width);
    const uint8_t* top =
        reinterpret_cast<const uint8_t*>(piece.source.data) +
        (piece.framing.y.window.start + down.pixels().start) *
            piece.source.pitch +
        int64_t{piece.framing.x.window.start + along.pixels().start} *
            batch.channels;
    for (int32_t x = 0; x < along.pixels().length; ++x, top += batch.channels) {
      float columns[ImageBatch::kMaxChannels] = {};
      for (int32_t y = 0; y < down.pixels().length; ++y) {
        const float weight = down.Weight(y);
        // A fixed count keeps the sums in a GPU's registers.
        for (int c = 0; c < ImageBatch::kMaxChannels; ++c) {
          if (c < batch.channels)
            columns[c] += weight * top[y * piece.source.pitch + c];
        }
      }
      const float weight = along.Weight(x);
      for (int c = 0; c < ImageBatch::kMaxChannels; ++c)
        sums[c] += weight * columns[c];
    }
  }
  VisitWord(batch.value_bytes, [&]<typename Word>(Word) {
    const int64_t plane = int64_t{batch.height} * batch.width;
    for (int c = 0; c < ImageBatch::kMaxChannels; ++c) {
      if (c >= batch.channels) break;
      const int level = RoundSum<uint8_t>(sums[c]);
      reinterpret_cast<Word*>(
          piece.out)[batch.is_planar ? c * plane + pixel
                                     : int64_t{pixel} * batch.channels + c] =
          is_padding ? Word{}
                     : reinterpret_cast<const Word*>(
                           batch.levels)[level * batch.channels + c];
    }
  });
}

// The kernel on the CPU, for a fake GPU.
inline void RunImageBatch(const ImageBatch& batch) {
  for (int64_t piece = 0; piece < batch.piece_count; ++piece) {
    for (int32_t pixel = 0; pixel < batch.height * batch.width; ++pixel)
      MakePixel(batch, batch.pieces[piece], pixel);
  }
}

// As LaunchResidentGather. There are at most 65,535 pieces.
int LaunchImageBatch(const ImageBatch& batch, CUstream_st* stream);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_IMAGE_BATCH_H_
