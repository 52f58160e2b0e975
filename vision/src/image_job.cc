#include "vision/src/image_job.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A GPU decodes all of an image, and a batch of larger ones would not fit.
constexpr int64_t kMaxPixelsForAGpu = int64_t{1} << 24;

// The text is the job, its partner, and its bytes, which are still to be
// written. Only the sizes of the job's own views mean anything there.
struct JobText {
  JobText(const ImageJob& job, size_t bytes, Arena& arena) {
    const size_t size = sizeof(job) + job.partner.size() + bytes;
    char* const start =
        reinterpret_cast<char*>(arena.Allocate(static_cast<int64_t>(size)));
    std::memcpy(start, &job, sizeof(job));
    room = std::ranges::copy(job.partner, start + sizeof(job)).out;
    text = {start, size};
  }

  std::string_view text;
  char* room;
};

std::string_view TextOf(const ImageJob& job, Arena& arena) {
  const JobText made(job, job.bytes.size(), arena);
  std::ranges::copy(job.bytes, made.room);
  return made.text;
}

}  // namespace

ImageJob ImageJob::In(std::string_view text) {
  auto job = Load<ImageJob>(text.data());
  job.partner = text.substr(sizeof(job), job.partner.size());
  job.bytes = text.substr(sizeof(job) + job.partner.size());
  return job;
}

absl::StatusOr<std::string_view> MakeImageJob(AnnotatedImage& image,
                                              std::string_view file,
                                              Arena& arena) {
  LazyImage& pixels = image.image();
  const ImageReader* const reader = pixels.reader();
  if (!file.empty() && reader != nullptr && reader->is_baseline_jpeg() &&
      pixels.channels() != 4 &&
      reader->size().height * reader->size().width <= kMaxPixelsForAGpu) {
    return TextOf({.size = reader->size(),
                   .framing = pixels.framing(),
                   .erasure = image.erasure,
                   .is_jpeg = true,
                   .bytes = file},
                  arena);
  }
  const ImageSize size = image.size();
  const JobText made(
      {size, Framing::Whole(size.height, size.width), image.erasure},
      size.height * size.width * pixels.channels(), arena);
  MF_RETURN_IF_ERROR(pixels.Write({}, reinterpret_cast<std::byte*>(made.room)));
  return made.text;
}

std::string_view MakeMixedJob(const Mixing& mixing, std::string_view own,
                              std::string_view partner, Arena& arena) {
  ImageJob job = ImageJob::In(own);
  job.mixing = mixing;
  if (mixing.has_partner()) job.partner = partner;
  return TextOf(job, arena);
}

}  // namespace mirrorfeed::internal
