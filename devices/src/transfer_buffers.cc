#include "devices/interface/transfer_buffers.h"

#include <utility>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

int64_t RegionSizes::total() const {
  return SaturatingAdd(host, SaturatingAdd(staged, device));
}

void RegionSizes::Add(const RegionSizes& other, int64_t times) {
  host = SaturatingAdd(host, SaturatingMultiply(other.host, times));
  staged = SaturatingAdd(staged, SaturatingMultiply(other.staged, times));
  device = SaturatingAdd(device, SaturatingMultiply(other.device, times));
}

void RegionSizes::AddRange(Region region, int64_t bytes) {
  (*this)[region] = SaturatingAdd((*this)[region], AlignedSize(bytes));
}

absl::Status TransferBuffers::Reserve(const DeviceAllocator& allocator,
                                      const RegionSizes& sizes) {
  // Steps whose sizes vary should not make it grow again and again.
  const bool has_slack = sizes.total() < allocator.room() / 8;
  // A free could deadlock the trainer's own NCCL calls, so it is put off for as
  // long as the budgets allow.
  if (!has_slack) outgrown_.clear();
  const auto grow = [&](Buffer& buffer, int64_t bytes, auto allocate) {
    if (bytes <= buffer.size()) return absl::OkStatus();
    if (buffer.size() > 0 && has_slack) {
      bytes += bytes / 2;
      if (&buffer != &host_ && !allocator.device().is_host())
        outgrown_.push_back(std::move(buffer));
    }
    buffer = Buffer();
    MF_ASSIGN_OR_RETURN(buffer,
                        Annotate("a buffer for the steps", allocate(bytes)));
    return absl::OkStatus();
  };
  const auto on_device = [&](int64_t bytes) {
    return allocator.AllocateOnDevice(bytes);
  };
  MF_RETURN_IF_ERROR(grow(host_, sizes.host, [&](int64_t bytes) {
    return allocator.host_pool().Allocate(bytes);
  }));
  MF_RETURN_IF_ERROR(grow(staged_, sizes.staged, on_device));
  MF_RETURN_IF_ERROR(grow(device_, sizes.device, on_device));
  return grow(pinned_, sizes.staged,
              [&](int64_t bytes) { return allocator.AllocatePinned(bytes); });
}

bool TransferBuffers::Holds(const RegionSizes& sizes) const {
  return sizes.host <= host_.size() && sizes.staged <= pinned_.size() &&
         sizes.staged <= staged_.size() && sizes.device <= device_.size();
}

absl::Status TransferBuffers::CopyToDevice(Stream& stream) const {
  if (used_.staged == 0) return absl::OkStatus();
  return stream.Copy(staged_.data(), pinned_.data(), used_.staged);
}

}  // namespace mirrorfeed::internal
