#include "strategy/src/delivery/device_decoder.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/scratch.h"
#include "vision/interface/image_program.h"
#include "vision/interface/image_reader.h"

namespace mirrorfeed::internal {
namespace {

constexpr size_t kMaxImagesInABatch = 4096;
constexpr int64_t kMaxDecodedBytes = int64_t{256} << 20;
constexpr std::string_view kEarlierImages = "the decoding of earlier images";

// All of the file's pixels, with no gap between rows.
absl::StatusOr<const std::byte*> DecodeOnCpu(const ImageJob& job, int channels,
                                             Scratch& scratch) {
  Framing whole = Framing::Whole(job.size.height, job.size.width);
  MF_ASSIGN_OR_RETURN(const auto reader, OpenImage(job.bytes));
  MF_ASSIGN_OR_RETURN(
      const Pixels pixels,
      ReadFramed(*reader, {.channels = channels}, whole, scratch));
  MF_ASSIGN_OR_RETURN(
      std::byte* const out,
      scratch.Take(job.size.height * job.size.width * channels));
  MF_RETURN_IF_ERROR(WriteImage(pixels, DType::kUInt8, channels, whole, {}, out,
                                scratch.pool()));
  return out;
}

std::string SourceLocationOf(const ImageShare& share, int64_t row,
                             const Slot& slot) {
  const int64_t in_step = share.share.first + row;
  std::string place;
  if (share.first_row) {
    const auto [segment, offset] = slot.rows.Locate(*share.first_row + in_step);
    place = segment->table->SourceLocation(segment->rows[offset]);
  }
  return place.empty() ? Concat("row ", in_step) : place;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DeviceDecoder>> DeviceDecoder::Create(
    const PhysicalPlan& plan, size_t group, size_t field,
    const std::byte* levels, Stream& stream) {
  std::unique_ptr<DeviceDecoder> made(
      new DeviceDecoder(plan, group, field, stream));
  made->launch_.levels = levels;
  Device& device = made->device();
  for (Workspace& workspace : made->workspaces_) {
    MF_RETURN_IF_ERROR(
        Annotate(device.info().name, device.RunOn([&]() -> absl::Status {
          MF_ASSIGN_OR_RETURN(workspace.decoder, device.CreateJpegDecoder());
          return absl::OkStatus();
        })));
    MF_ASSIGN_OR_RETURN(workspace.memory.ready, device.CreateEvent());
  }
  return made;
}

DeviceDecoder::DeviceDecoder(const PhysicalPlan& plan, size_t group,
                             size_t field, Stream& stream)
    : plan_(plan),
      group_(group),
      field_(field),
      stream_(stream),
      launch_(plan.routes[field].decoding->batch) {}

DeviceDecoder::~DeviceDecoder() {
  const auto destroy = [this] {
    for (Workspace& workspace : workspaces_) workspace.decoder = nullptr;
    return absl::OkStatus();
  };
  device().RunOn(destroy).IgnoreError();
}

absl::Status DeviceDecoder::Enqueue(Slot& slot) {
  const int64_t max_bytes =
      std::min(kMaxDecodedBytes, plan_.budgets.devices[group_]->limit() / 8);
  std::vector<Image> batch;
  int64_t bytes = 0;
  for (const ImageShare& share : slot.image_shares) {
    if (share.group != group_ || share.field != field_) continue;
    // Steps after a failure have not been written.
    for (int64_t row = 0;
         row < share.share.padded && share.step < slot.StepsFor(group_);
         ++row) {
      const ImageJob job =
          row < share.share.count ? ImageJob::In(share.jobs[row]) : ImageJob();
      batch.push_back({job, &share, row});
      bytes += PixelBytes(job);
      if (batch.size() < kMaxImagesInABatch && bytes < max_bytes) continue;
      MF_RETURN_IF_ERROR(EnqueueBatch(std::exchange(batch, {}), slot));
      bytes = 0;
    }
  }
  return batch.empty() ? absl::OkStatus() : EnqueueBatch(batch, slot);
}

int64_t DeviceDecoder::PixelBytes(const ImageJob& job) const {
  return job.size.height * job.size.width * launch_.channels;
}

absl::Status DeviceDecoder::MakeRoom(std::span<const Image> images,
                                     SlotMemory& memory) {
  RegionSizes sizes = {
      .staged = Footprint(std::ssize(images) * int64_t{sizeof(ImagePiece)})};
  for (const Image& image : images) {
    sizes[image.job.is_jpeg ? Region::kGathered : Region::kStaged] +=
        Footprint(PixelBytes(image.job));
  }
  {
    const TraceScope waiting(Meter::kAwaitingDevices, kEarlierImages);
    MF_RETURN_IF_ERROR(memory.ready->Synchronize());
  }
  memory.used = {};
  return memory.Reserve(plan_, group_, sizes);
}

absl::Status DeviceDecoder::EnqueueBatch(std::span<const Image> images,
                                         Slot& slot) {
  auto& [decoder, memory] = workspaces_[batches_++ % workspaces_.size()];
  MF_RETURN_IF_ERROR(MakeRoom(images, memory));
  const Address pieces = memory.Take(
      Region::kStaged, std::ssize(images) * int64_t{sizeof(ImagePiece)});
  const int64_t result_bytes = int64_t{launch_.height} * launch_.width *
                               launch_.channels * launch_.value_bytes;
  std::vector<JpegTarget> targets;
  std::vector<Image> jpegs;
  for (size_t i = 0; i < images.size(); ++i) {
    const auto& [job, share, row] = images[i];
    ImagePiece& piece = reinterpret_cast<ImagePiece*>(pieces.host)[i] = {
        .framing = job.framing, .out = share->out + row * result_bytes};
    if (job.bytes.empty()) continue;
    const Address pixels = memory.Take(
        job.is_jpeg ? Region::kGathered : Region::kStaged, PixelBytes(job));
    piece.source = {pixels.device, job.size.width * launch_.channels};
    if (job.is_jpeg) {
      targets.push_back({job.bytes, pixels.device, piece.source.pitch});
      jpegs.push_back(images[i]);
    } else {
      std::memcpy(pixels.host, job.bytes.data(), job.bytes.size());
    }
  }

  MF_RETURN_IF_ERROR(Decode(*decoder, targets, jpegs, slot));
  MF_RETURN_IF_ERROR(stream_.Copy(memory.staged.data(), memory.pinned.data(),
                                  memory.used.staged));
  launch_.pieces = reinterpret_cast<const ImagePiece*>(pieces.device);
  launch_.piece_count = std::ssize(images);
  MF_RETURN_IF_ERROR(stream_.Launch(launch_));
  return stream_.Record(*memory.ready);
}

// Who decodes an image must not depend on its neighbours, so a batch that is
// refused is halved until the files at fault are alone.
absl::Status DeviceDecoder::Decode(JpegDecoder& decoder,
                                   std::span<const JpegTarget> targets,
                                   std::span<const Image> images, Slot& slot) {
  const auto is_wanted = [&](const Image& image) {
    return image.share->step < slot.StepsFor(group_);
  };
  if (std::ranges::none_of(images, is_wanted)) return absl::OkStatus();
  const absl::Status status = device().RunOn([&] {
    return decoder.Decode(targets, launch_.channels, stream_.handle());
  });
  if (!absl::IsDataLoss(status)) return Annotate(device().info().name, status);

  MF_RETURN_IF_ERROR(AwaitStream());
  if (images.size() == 1) return DecodeRefused(targets[0], images[0], slot);
  const size_t half = images.size() / 2;
  MF_RETURN_IF_ERROR(
      Decode(decoder, targets.first(half), images.first(half), slot));
  MF_RETURN_IF_ERROR(AwaitStream());
  return Decode(decoder, targets.subspan(half), images.subspan(half), slot);
}

absl::Status DeviceDecoder::AwaitStream() {
  const TraceScope waiting(Meter::kAwaitingDevices, kEarlierImages);
  return stream_.Synchronize();
}

absl::Status DeviceDecoder::DecodeRefused(const JpegTarget& target,
                                          const Image& image, Slot& slot) {
  Scratch scratch(*plan_.budgets.memory);
  const absl::StatusOr<const std::byte*> pixels =
      DecodeOnCpu(image.job, launch_.channels, scratch);
  if (!pixels.ok()) {
    slot.FailOn(group_, image.share->step,
                Annotate(SourceLocationOf(*image.share, image.row, slot),
                         pixels.status()));
    return absl::OkStatus();
  }
  const int64_t bytes = PixelBytes(image.job);
  MF_RETURN_IF_ERROR(refused_.Reserve(plan_, group_, {.staged = bytes}));
  std::memcpy(refused_.pinned.data(), *pixels, bytes);
  MF_RETURN_IF_ERROR(
      stream_.Copy(target.pixels, refused_.pinned.data(), bytes));
  return AwaitStream();
}

}  // namespace mirrorfeed::internal
