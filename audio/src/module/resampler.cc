#include "audio/src/module/resampler.h"

#include <algorithm>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::audio {
namespace {

absl::Status SoxrStatus(soxr_error_t error) {
  if (error == nullptr) return absl::OkStatus();
  return absl::InternalError(Concat("it cannot be resampled: ", error));
}

// With no specs: interleaved float32, high quality, and one thread.
soxr_t CreateSoxr(int64_t from, int64_t to, int64_t channels,
                  soxr_error_t* error) {
  return soxr_create(static_cast<double>(from), static_cast<double>(to),
                     channels, error, nullptr, nullptr, nullptr);
}

}  // namespace

absl::StatusOr<Resampler> Resampler::Create(int64_t stored_rate,
                                            const MirrorfeedAudioShape& wanted,
                                            float* out) {
  Resampler resampler(wanted, out);
  if (stored_rate == wanted.sample_rate) return resampler;
  // The first one sets up the library's shared tables, which must not race.
  [[maybe_unused]] static const bool is_set_up = [] {
    soxr_delete(CreateSoxr(2, 1, 1, nullptr));
    return true;
  }();
  soxr_error_t error = nullptr;
  resampler.handle_.reset(
      CreateSoxr(stored_rate, wanted.sample_rate, wanted.channels, &error));
  MF_RETURN_IF_ERROR(SoxrStatus(error));
  return resampler;
}

absl::Status Resampler::Write(const float* in, size_t frames) {
  if (handle_ == nullptr) {
    std::copy_n(in, frames * channels_, out_);
    Advance(frames);
    return absl::OkStatus();
  }
  while (frames > 0 && room_ > 0) {
    size_t used = 0;
    size_t made = 0;
    MF_RETURN_IF_ERROR(SoxrStatus(
        soxr_process(handle_.get(), in, frames, &used, out_, room_, &made)));
    if (used == 0 && made == 0) return SoxrStatus("it makes no progress");
    in += used * channels_;
    frames -= used;
    Advance(made);
  }
  return absl::OkStatus();
}

absl::Status Resampler::Finish() {
  for (size_t made = 1; handle_ != nullptr && made > 0 && room_ > 0;) {
    MF_RETURN_IF_ERROR(SoxrStatus(
        soxr_process(handle_.get(), nullptr, 0, nullptr, out_, room_, &made)));
    Advance(made);
  }
  // The library rounds the length in floating point, so a half may go down.
  if (room_ > 1) return SoxrStatus("it ends early");
  std::fill_n(out_, room_ * channels_, 0.0F);
  return absl::OkStatus();
}

void Resampler::Advance(size_t frames) {
  out_ += frames * channels_;
  room_ -= frames;
}

}  // namespace mirrorfeed::internal::audio
