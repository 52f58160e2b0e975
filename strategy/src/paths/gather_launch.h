#ifndef MIRRORFEED_STRATEGY_PATHS_GATHER_LAUNCH_H_
#define MIRRORFEED_STRATEGY_PATHS_GATHER_LAUNCH_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/transfer_buffers.h"
#include "kernels/interface/resident_gather.h"
#include "runtime/interface/graph/node.h"
#include "strategy/src/paths/feed_device.h"

namespace mirrorfeed::internal {

// What an error in uploading the gather kernel's data is said to be about.
inline constexpr std::string_view kResidentSource = "a resident source";

// The launch of the gather kernel that writes one field of a slot.
class GatherLaunch {
 public:
  // What each piece needs of ShareLayout::argument_bytes.
  static constexpr int64_t kPieceBytes = AlignedSize(sizeof(GatherPiece));

  // For a source of such rows. It uploads the constants of `ops`.
  static absl::StatusOr<GatherLaunch> Create(FeedDevice& device, DType dtype,
                                             const Shape& row,
                                             std::span<const OwnedOp> ops);

  void set_source(const std::byte* source) { gather_.source = source; }

  // Starts the launch for a slot, with room for so many pieces.
  void Begin(TransferBuffers& buffers, int64_t max_pieces);
  void Add(const GatherPiece& piece);
  // Does nothing if there are no pieces.
  absl::Status Enqueue() const;

 private:
  explicit GatherLaunch(Stream& stream) : stream_(&stream) {}

  Stream* stream_;
  ResidentGather gather_;
  // The pinned memory that `gather_.pieces` is the copy of.
  std::span<GatherPiece> pieces_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_GATHER_LAUNCH_H_
