#include "vision/src/module/tiff_handle.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string_view>

#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// A handler that returns this keeps a message from the global handlers.
constexpr int kHandled = 1;

// After these the fax and JPEG codecs make up pixels. libtiff's other warnings
// are of quirks that real files have, and none has a code to go by.
bool LosesPixels(std::string_view warning) {
  constexpr std::array<std::string_view, 7> kSigns = {
      "Premature ",
      "Line length mismatch",
      "premature end of data",
      "bad Huffman code",
      "bad arithmetic code",
      "instead of RST",
      "Improper JPEG strip/tile size"};
  return std::ranges::any_of(kSigns, [warning](std::string_view sign) {
    return warning.find(sign) != std::string_view::npos;
  });
}

}  // namespace

absl::Status TiffHandle::Open(int64_t max_bytes) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)>
      options(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (options == nullptr)
    return absl::ResourceExhaustedError("no memory to decode a TIFF image");
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), max_bytes);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), OnError, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), OnWarning, this);
  // It is not mapped, so that Read sees when the file is cut short.
  tiff_.reset(TIFFClientOpenExt(
      "TIFF", "rm", this, Read,
      /*write*/ [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, Seek,
      /*close*/ [](thandle_t) { return 0; },
      /*size*/
      [](thandle_t handle) -> toff_t {
        return static_cast<TiffHandle*>(handle)->file_.size();
      },
      /*map*/ nullptr, /*unmap*/ nullptr, options.get()));
  // libtiff goes on without a tag that is cut off, even the palette.
  if (tiff_ == nullptr || is_cut_) return Check(false);
  // It has also gone on after these, such as for an orientation of 0.
  error_ = {};
  return absl::OkStatus();
}

absl::Status TiffHandle::Check(bool succeeded) const {
  const std::string_view error = error_.data();
  if (succeeded && error.empty()) return absl::OkStatus();
  if (is_cut_)
    return DataLoss("the TIFF image is cut short at byte ", file_.size());
  return DataLoss("the TIFF image cannot be decoded: ",
                  error.empty() ? "its data is corrupt" : error);
}

tmsize_t TiffHandle::Read(thandle_t handle, void* out, tmsize_t wanted) {
  auto& own = *static_cast<TiffHandle*>(handle);
  const auto count = static_cast<tmsize_t>(
      own.file_.copy(static_cast<char*>(out), wanted,
                     std::min<uint64_t>(own.position_, own.file_.size())));
  own.position_ += count;
  own.is_cut_ |= count < wanted;
  return count;
}

toff_t TiffHandle::Seek(thandle_t handle, toff_t offset, int whence) {
  auto& own = *static_cast<TiffHandle*>(handle);
  if (whence == SEEK_CUR) offset += own.position_;
  if (whence == SEEK_END) offset += own.file_.size();
  return own.position_ = offset;
}

int TiffHandle::OnError(TIFF* /*tiff*/, void* handle, const char* /*function*/,
                        const char* format, va_list arguments) {
  Message& error = static_cast<TiffHandle*>(handle)->error_;
  if (error[0] != '\0') return kHandled;
  std::vsnprintf(error.data(), error.size(), format, arguments);
  std::ranges::replace(error, '\n', ' ');
  return kHandled;
}

int TiffHandle::OnWarning(TIFF* /*tiff*/, void* handle,
                          const char* /*function*/, const char* format,
                          va_list arguments) {
  auto& own = *static_cast<TiffHandle*>(handle);
  Message message = {};
  std::vsnprintf(message.data(), message.size(), format, arguments);
  if (own.error_[0] == '\0' && LosesPixels(message.data()))
    own.error_ = message;
  return kHandled;
}

}  // namespace mirrorfeed::internal
