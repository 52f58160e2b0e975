// The fake's nvJPEG, and its launch of the image kernel.

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "mirrorfeed/status_macros.h"
#include "tests/strategy/fake_cuda.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::test {

using internal::ImagePiece;
using internal::JpegTarget;

namespace {

// The kernel on the CPU.
void RunImageBatch(const internal::ImageBatch& batch) {
  for (int64_t piece = 0; piece < batch.piece_count; ++piece) {
    for (int32_t y = 0; y < batch.grid.height; ++y) {
      for (int32_t x = 0; x < batch.grid.width; ++x)
        MakePixel(batch, batch.pieces[piece], y, x);
    }
  }
}

}  // namespace

class FakeCuda::Nvjpeg final : public internal::JpegDecoder {
 public:
  explicit Nvjpeg(FakeCuda& cuda) : cuda_(cuda), device_(*GetDevice()) {}

  absl::Status Decode(std::span<const JpegTarget> targets, int channels,
                      CUstream_st* stream) override {
    const Lock lock(cuda_.mutex_);
    MF_RETURN_IF_ERROR(cuda_.Enter(Call::kDecodeJpegs));
    MF_ASSIGN_OR_RETURN(const QueuePtr queue,
                        cuda_.FindOnCurrentDevice(stream));
    if (queue->device != device_) {
      return cuda_.Violate("a decoder was made on another device");
    }
    if (last_.queue != nullptr && last_.queue->finished < last_.count) {
      return cuda_.Violate("a decoder was used before its last batch was done");
    }
    cuda_.jpeg_batches_.push_back(std::ssize(targets));
    absl::Status status;
    for (const JpegTarget& target : targets) {
      if (status.ok()) status = Queue(target, channels, *queue);
    }
    last_ = LazyStreams::EndOf(queue);
    return status;
  }

 private:
  absl::Status Queue(const JpegTarget& target, int channels,
                     LazyStreams::Queue& queue) {
    if (target.file == cuda_.refused_jpeg_) return absl::DataLossError("no");
    MF_ASSIGN_OR_RETURN(const auto reader, internal::OpenJpeg(target.file));
    const auto [height, width] = reader->size();
    internal::Framing whole = internal::Framing::Whole(height, width);
    internal::Scratch scratch(*internal::MemoryPool::Unlimited());
    MF_ASSIGN_OR_RETURN(
        const internal::Pixels read,
        ReadFramed(*reader, {.channels = channels}, whole, scratch));
    std::string pixels(height * target.pitch, '\0');
    for (int64_t y = 0; y < height; ++y) {
      std::memcpy(&pixels[y * target.pitch], read.data + y * read.pitch,
                  width * channels);
    }
    const Access out = {target.pixels, std::ssize(pixels), /*writes=*/true};
    auto run = [&cuda = cuda_, target, pixels = std::move(pixels),
                file = std::string(target.file)](const Work& work, Lock& held) {
      // A busy GPU does not hold up other threads' calls.
      held.unlock();
      std::this_thread::sleep_for(cuda.decode_time_.load());
      held.lock();
      if (file != target.file) {
        cuda.Violate("a file went before it was decoded").IgnoreError();
      }
      if (cuda.CheckKernelAccess(work, work.accesses[0], 1)) {
        std::memcpy(target.pixels, pixels.data(), pixels.size());
      }
    };
    cuda_.lazy_.Push(queue, {.accesses = {out}, .run = std::move(run)});
    return absl::OkStatus();
  }

  FakeCuda& cuda_;
  const int device_;
  LazyStreams::Mark last_;
};

void FakeCuda::RefuseJpeg(std::string file) {
  const Lock lock(mutex_);
  refused_jpeg_ = std::move(file);
}

std::vector<int64_t> FakeCuda::jpeg_batches() const {
  const Lock lock(mutex_);
  return jpeg_batches_;
}

absl::StatusOr<std::unique_ptr<internal::JpegDecoder>>
FakeCuda::CreateJpegDecoder(const internal::JpegMemory& /*memory*/) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kCreateJpegDecoder));
  return std::make_unique<Nvjpeg>(*this);
}

absl::Status FakeCuda::LaunchImages(const internal::ImageBatch& batch,
                                    CUstream_st* stream) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kLaunchImages));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, FindOnCurrentDevice(stream));
  const int64_t pixel_bytes = batch.grid.channels * batch.value_bytes;
  const auto can_read = [this](const Work& work,
                               const internal::ImageSource& source) {
    return CheckKernelAccess(
        work,
        {source.pixels.data,
         source.framing.y.Source().end() * source.pixels.pitch},
        1);
  };
  const auto is_sound = [=, this](const Work& work, const ImagePiece& piece) {
    const Access out = {piece.out, pixel_bytes * batch.grid.pixel_count(),
                        /*writes=*/true};
    return (piece.own.pixels.data == nullptr || can_read(work, piece.own)) &&
           (!piece.mixing.has_partner() || can_read(work, piece.partner)) &&
           CheckKernelAccess(work, out, batch.value_bytes);
  };
  const auto run = [=, this](const Work& work, Lock& /*lock*/) {
    if (CheckKernelAccess(work, work.accesses[0], alignof(ImagePiece)) &&
        CheckKernelAccess(work, work.accesses[1], batch.value_bytes) &&
        std::ranges::all_of(
            std::span(batch.pieces, batch.piece_count),
            [&](const ImagePiece& piece) { return is_sound(work, piece); })) {
      RunImageBatch(batch);
    }
  };
  lazy_.Push(*queue,
             {.accesses = {{batch.pieces,
                            batch.piece_count * int64_t{sizeof(ImagePiece)}},
                           {batch.levels, 256 * pixel_bytes}},
              .run = run});
  return absl::OkStatus();
}

}  // namespace mirrorfeed::test
