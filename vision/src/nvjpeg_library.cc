// nvJPEG, which is loaded when it is first wanted.

#include <dlfcn.h>
#include <nvjpeg.h>

#include <optional>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/block_cache.h"
#include "vision/src/gpu_image_api.h"
#include "vision/src/nvjpeg_status.h"

namespace mirrorfeed::internal {
namespace {

static_assert(kNvjpegSuccess == NVJPEG_STATUS_SUCCESS &&
              kNvjpegNotInitialized == NVJPEG_STATUS_NOT_INITIALIZED &&
              kNvjpegAllocatorFailure == NVJPEG_STATUS_ALLOCATOR_FAILURE &&
              kNvjpegArchMismatch == NVJPEG_STATUS_ARCH_MISMATCH);

// Unless it is strict, nvJPEG makes what it can of a damaged file. Where it has
// the flag, it interpolates colour as libjpeg does.
#ifdef NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION
constexpr unsigned kNvjpegFlags = (NVJPEG_FLAGS_BITSTREAM_STRICT) |
                                  (NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION);
#else
constexpr unsigned kNvjpegFlags = NVJPEG_FLAGS_BITSTREAM_STRICT;
#endif

int TakeBlock(void* cache, void** block, size_t bytes,
              cudaStream_t /*stream*/) noexcept {
  const absl::StatusOr<void*> taken = CatchExceptions(
      [&] { return static_cast<BlockCache*>(cache)->Take(bytes); });
  *block = taken.value_or(nullptr);
  return taken.ok() ? cudaSuccess : cudaErrorMemoryAllocation;
}

int GiveBlockBack(void* cache, void* block, size_t /*bytes*/,
                  cudaStream_t /*stream*/) noexcept {
  static_cast<BlockCache*>(cache)->GiveBack(block);
  return cudaSuccess;
}

// Calls a function of the library, with the type that nvjpeg.h gives it.
#define MF_NVJPEG(function, ...)                                \
  CheckNvjpeg(#function, reinterpret_cast<decltype(function)*>( \
                             dlsym(library_, #function))(__VA_ARGS__))

class NvjpegDecoder final : public JpegDecoder {
 public:
  NvjpegDecoder(void* library, const JpegMemory& memory)
      : library_(library),
        on_device_(memory.on_device),
        pinned_(memory.pinned) {}
  NvjpegDecoder(const NvjpegDecoder&) = delete;
  NvjpegDecoder& operator=(const NvjpegDecoder&) = delete;

  ~NvjpegDecoder() override {
    if (state_ != nullptr) {
      MF_NVJPEG(nvjpegJpegStateDestroy, state_).IgnoreError();
    }
    if (handle_ != nullptr) MF_NVJPEG(nvjpegDestroy, handle_).IgnoreError();
  }

  absl::Status Start() {
    // The back end that every GPU has.
    MF_RETURN_IF_ERROR(MF_NVJPEG(nvjpegCreateExV2, NVJPEG_BACKEND_GPU_HYBRID,
                                 &device_allocator_, &pinned_allocator_,
                                 kNvjpegFlags, &handle_));
    return MF_NVJPEG(nvjpegJpegStateCreate, handle_, &state_);
  }

  absl::Status Decode(std::span<const JpegTarget> targets, int channels,
                      CUstream_st* stream) override {
    on_device_.Recycle();
    pinned_.Recycle();
    MF_RETURN_IF_ERROR(
        Prepare({static_cast<int>(targets.size()),
                 channels == 1 ? NVJPEG_OUTPUT_Y : NVJPEG_OUTPUT_RGBI}));
    files_.clear();
    sizes_.clear();
    images_.clear();
    for (const auto& [file, pixels, pitch] : targets) {
      files_.push_back(reinterpret_cast<const unsigned char*>(file.data()));
      sizes_.push_back(file.size());
      images_.push_back({.channel = {reinterpret_cast<unsigned char*>(pixels)},
                         .pitch = {static_cast<size_t>(pitch)}});
    }
    absl::Status status =
        MF_NVJPEG(nvjpegDecodeBatched, handle_, state_, files_.data(),
                  sizes_.data(), images_.data(), stream);
    // A batch that has failed has to be initialised again.
    if (!status.ok()) prepared_for_.reset();
    return status;
  }

 private:
  using Batch = std::pair<int, nvjpegOutputFormat_t>;

  absl::Status Prepare(Batch batch) {
    if (prepared_for_ == batch) return absl::OkStatus();
    prepared_for_.reset();
    MF_RETURN_IF_ERROR(MF_NVJPEG(nvjpegDecodeBatchedInitialize, handle_, state_,
                                 batch.first, /*max_cpu_threads=*/1,
                                 batch.second));
    prepared_for_ = batch;
    return absl::OkStatus();
  }

  void* const library_;
  BlockCache on_device_;
  BlockCache pinned_;
  nvjpegDevAllocatorV2_t device_allocator_ = {TakeBlock, GiveBlockBack,
                                              &on_device_};
  nvjpegPinnedAllocatorV2_t pinned_allocator_ = {TakeBlock, GiveBlockBack,
                                                 &pinned_};
  nvjpegHandle_t handle_ = nullptr;
  nvjpegJpegState_t state_ = nullptr;
  std::optional<Batch> prepared_for_;
  std::vector<const unsigned char*> files_;
  std::vector<size_t> sizes_;
  std::vector<nvjpegImage_t> images_;
};

#undef MF_NVJPEG

}  // namespace

absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateNvjpegDecoder(
    const JpegMemory& memory) {
  void* const library =
      dlopen(Concat("libnvjpeg.so.", NVJPEG_VER_MAJOR).c_str(), RTLD_NOW);
  if (library == nullptr) {
    return FailedPrecondition("nvJPEG cannot be loaded: ", dlerror(),
                              "; add its folder to LD_LIBRARY_PATH");
  }
  auto decoder = std::make_unique<NvjpegDecoder>(library, memory);
  MF_RETURN_IF_ERROR(decoder->Start());
  return decoder;
}

}  // namespace mirrorfeed::internal
