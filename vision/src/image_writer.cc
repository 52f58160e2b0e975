#include "vision/src/image_writer.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "kernels/interface/reframe.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/value_ops.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {

std::vector<std::byte> MakeLookupTable(std::span<const OwnedOp> ops,
                                       int64_t channels) {
  std::vector<std::byte> levels;
  for (int level = 0; level < 256; ++level) {
    levels.insert(levels.end(), channels, static_cast<std::byte>(level));
  }
  if (ops.empty()) return levels;
  std::vector<std::byte> results(levels.size() * DTypeSize(ops.back().op.to));
  ApplyOps(ops, levels.data(), std::ssize(levels), results.data(),
           *MemoryPool::Unlimited());
  return results;
}

// Row by row, so that all but the result stays in the first-level cache.
absl::Status WriteImage(Pixels source, DType dtype, int64_t channels,
                        const Framing& framing, const ImageFinish& finish,
                        std::byte* out, MemoryPool& pool) {
  const auto& [ops, levels, is_planar] = finish;
  const int64_t height = framing.y.size();
  const int64_t width = framing.x.size();
  const int64_t value_bytes = DTypeSize(ops.empty() ? dtype : ops.back().op.to);
  const int64_t row_bytes = width * channels * value_bytes;
  Scratch scratch(pool);
  MF_ASSIGN_OR_RETURN(std::byte* const framed,
                      scratch.Take(width * channels * DTypeSize(dtype)));
  MF_ASSIGN_OR_RETURN(std::byte* const mapped, scratch.Take(row_bytes));
  std::byte* room = nullptr;
  if (const int64_t bytes = Reframer::RoomBytes(dtype, channels, framing);
      bytes > 0) {
    MF_ASSIGN_OR_RETURN(room, scratch.Take(bytes));
  }
  const auto reframer = Reframer::Make(source, dtype, channels, framing, room);
  for (int32_t y = 0; y < height; ++y) {
    if (!levels.empty()) {
      LookUpLevels(reframer->Row(y, framed), width, channels, levels.data(),
                   value_bytes, is_planar ? height * width : 0,
                   out + y * (is_planar ? width * value_bytes : row_bytes));
      continue;
    }
    std::byte* const finished = is_planar ? mapped : out + y * row_bytes;
    const std::byte* row = reframer->Row(y, ops.empty() ? finished : framed);
    if (!ops.empty())
      ApplyOps(ops, std::exchange(row, finished), width * channels, finished,
               pool);
    if (is_planar) {
      SplitChannels(row, width, channels, value_bytes, height * width,
                    out + y * width * value_bytes);
    } else if (row != finished) {
      std::memcpy(finished, row, row_bytes);
    }
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
