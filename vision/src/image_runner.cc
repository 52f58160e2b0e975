#include "vision/src/image_runner.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/scratch.h"
#include "vision/src/image_reader.h"
#include "vision/src/image_writer.h"

namespace mirrorfeed::internal {
namespace {

constexpr size_t kMaxImagesInABatch = 4096;
constexpr int64_t kMaxDecodedBytes = int64_t{256} << 20;
constexpr std::string_view kEarlierImages = "the decoding of earlier images";

// All of the file's pixels, with no gap between rows.
absl::StatusOr<const std::byte*> DecodeOnCpu(const ImageJob& job,
                                             int64_t channels,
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

// Pixels that the CPU has decoded are copied to the device.
Region RegionOfPixels(const ImageJob& job) {
  return job.is_jpeg ? Region::kDevice : Region::kStaged;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ImageRunner>> ImageRunner::Create(
    const ImageBatch& launch, bool decodes, const DeviceAllocator& allocator,
    Stream& stream) {
  Device& device = allocator.device();
  MF_ASSIGN_OR_RETURN(GpuImageApi* const api, GpuImageApiOf(device));
  std::unique_ptr<ImageRunner> made(
      new ImageRunner(launch, allocator, stream, *api));
  for (Workspace& workspace : made->workspaces_) {
    MF_RETURN_IF_ERROR(
        Annotate(device.info().name, device.RunOn([&]() -> absl::Status {
          if (!decodes) return absl::OkStatus();
          MF_ASSIGN_OR_RETURN(workspace.decoder, CreateJpegDecoder(device));
          return absl::OkStatus();
        })));
    MF_ASSIGN_OR_RETURN(workspace.done, device.CreateEvent());
  }
  return made;
}

ImageRunner::~ImageRunner() {
  const auto destroy = [this] {
    for (Workspace& workspace : workspaces_) workspace.decoder = nullptr;
    return absl::OkStatus();
  };
  device().RunOn(destroy).IgnoreError();
}

absl::Status ImageRunner::Enqueue(OperatorBatch& batch) {
  const int64_t max_bytes =
      std::min(kMaxDecodedBytes, allocator_.device_limit() / 8);
  const std::span<const OperatorShare> shares = batch.shares();
  std::vector<Image> images;
  int64_t bytes = 0;
  for (size_t i = 0; i < shares.size(); ++i) {
    const auto* const jobs =
        reinterpret_cast<const std::string_view*>(shares[i].input);
    for (int64_t row = 0; row < shares[i].padded_rows && batch.IsWanted(i);
         ++row) {
      const ImageJob job =
          row < shares[i].rows ? ImageJob::In(jobs[row]) : ImageJob();
      // As a rule the partner is the row before, which is copied anyway.
      if (job.mixing.has_partner()) {
        const ImageJob partner = ImageJob::In(job.partner);
        if (images.empty() || images.back().job.bytes != partner.bytes) {
          images.push_back({partner, i, row, /*is_partner=*/true});
          bytes += PixelBytes(partner);
        }
      }
      images.push_back({job, i, row});
      bytes += PixelBytes(job);
      if (images.size() < kMaxImagesInABatch && bytes < max_bytes) continue;
      MF_RETURN_IF_ERROR(EnqueueImages(images, batch));
      images.clear();
      bytes = 0;
    }
  }
  return images.empty() ? absl::OkStatus() : EnqueueImages(images, batch);
}

int64_t ImageRunner::PixelBytes(const ImageJob& job) const {
  return job.size.height * job.size.width * launch_.grid.channels;
}

absl::Status ImageRunner::MakeRoom(std::span<const Image> images,
                                   Workspace& workspace) {
  RegionSizes sizes;
  sizes.AddRange(Region::kStaged,
                 std::ssize(images) * int64_t{sizeof(ImagePiece)});
  for (const Image& image : images)
    sizes.AddRange(RegionOfPixels(image.job), PixelBytes(image.job));
  {
    const TraceScope waiting(Meter::kAwaitingDevices, kEarlierImages);
    MF_RETURN_IF_ERROR(workspace.done->Synchronize());
  }
  workspace.buffers.Rewind();
  return workspace.buffers.Reserve(allocator_, sizes);
}

absl::Status ImageRunner::EnqueueImages(std::span<const Image> images,
                                        OperatorBatch& batch) {
  Workspace& workspace = workspaces_[launches_++ % workspaces_.size()];
  MF_RETURN_IF_ERROR(MakeRoom(images, workspace));
  TransferBuffers& buffers = workspace.buffers;
  const Address pieces = buffers.Take(
      Region::kStaged, std::ssize(images) * int64_t{sizeof(ImagePiece)});
  const int64_t result_bytes = launch_.grid.value_count() * launch_.value_bytes;
  std::vector<JpegTarget> targets;
  std::vector<Image> jpegs;
  launch_.piece_count = 0;
  Pixels previous;
  for (const Image& image : images) {
    const ImageJob& job = image.job;
    Pixels pixels;
    if (!job.bytes.empty()) {
      const Address place = buffers.Take(RegionOfPixels(job), PixelBytes(job));
      pixels = {place.device, job.size.width * launch_.grid.channels};
      if (job.is_jpeg) {
        targets.push_back({job.bytes, place.device, pixels.pitch});
        jpegs.push_back(image);
      } else {
        std::memcpy(place.host, job.bytes.data(), job.bytes.size());
      }
    }
    if (!image.is_partner) {
      const ImageJob partner =
          job.mixing.has_partner() ? ImageJob::In(job.partner) : ImageJob();
      reinterpret_cast<ImagePiece*>(pieces.host)[launch_.piece_count++] = {
          .own = {pixels, job.framing, job.erasure},
          .partner = {previous, partner.framing, partner.erasure},
          .mixing = job.mixing,
          .out = batch.shares()[image.share].output + image.row * result_bytes};
    }
    previous = pixels;
  }

  if (!targets.empty())
    MF_RETURN_IF_ERROR(Decode(*workspace.decoder, targets, jpegs, batch));
  MF_RETURN_IF_ERROR(buffers.CopyToDevice(stream_));
  launch_.pieces = reinterpret_cast<const ImagePiece*>(pieces.device);
  MF_RETURN_IF_ERROR(Annotate(device().info().name, device().RunOn([this] {
    return api_.LaunchImages(launch_, stream_.handle());
  })));
  return stream_.Record(*workspace.done);
}

// Which decoder an image gets must not depend on its neighbours. So a batch
// that nvJPEG refuses is halved until the files at fault are alone.
absl::Status ImageRunner::Decode(JpegDecoder& decoder,
                                 std::span<const JpegTarget> targets,
                                 std::span<const Image> images,
                                 OperatorBatch& batch) {
  const auto is_wanted = [&](const Image& image) {
    return batch.IsWanted(image.share);
  };
  if (std::ranges::none_of(images, is_wanted)) return absl::OkStatus();
  const absl::Status status = device().RunOn([&] {
    return decoder.Decode(targets, static_cast<int>(launch_.grid.channels),
                          stream_.handle());
  });
  if (!absl::IsDataLoss(status)) return Annotate(device().info().name, status);

  MF_RETURN_IF_ERROR(AwaitStream());
  if (images.size() == 1) return DecodeRefused(targets[0], images[0], batch);
  const size_t half = images.size() / 2;
  MF_RETURN_IF_ERROR(
      Decode(decoder, targets.first(half), images.first(half), batch));
  MF_RETURN_IF_ERROR(AwaitStream());
  return Decode(decoder, targets.subspan(half), images.subspan(half), batch);
}

absl::Status ImageRunner::AwaitStream() {
  const TraceScope waiting(Meter::kAwaitingDevices, kEarlierImages);
  return stream_.Synchronize();
}

absl::Status ImageRunner::DecodeRefused(const JpegTarget& target,
                                        const Image& image,
                                        OperatorBatch& batch) {
  Scratch scratch(allocator_.host_pool());
  const absl::StatusOr<const std::byte*> pixels =
      DecodeOnCpu(image.job, launch_.grid.channels, scratch);
  if (!pixels.ok()) {
    batch.Fail(image.share, image.row, pixels.status());
    return absl::OkStatus();
  }
  const int64_t bytes = PixelBytes(image.job);
  refused_.Rewind();
  MF_RETURN_IF_ERROR(
      refused_.Reserve(allocator_, {.staged = AlignedSize(bytes)}));
  std::byte* const pinned = refused_.Take(Region::kStaged, bytes).host;
  std::memcpy(pinned, *pixels, bytes);
  MF_RETURN_IF_ERROR(stream_.Copy(target.pixels, pinned, bytes));
  return AwaitStream();
}

}  // namespace mirrorfeed::internal
