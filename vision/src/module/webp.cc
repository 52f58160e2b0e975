// The module for WebP files, by libwebp. A still image is an animation of one
// frame.

#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_abi.h"
#include "vision/src/module/image_api.h"

namespace mirrorfeed::internal {
namespace {

class WebpFile {
 public:
  explicit WebpFile(std::string_view file)
      : file_{reinterpret_cast<const uint8_t*>(file.data()), file.size()} {}
  WebpFile(const WebpFile&) = delete;
  WebpFile& operator=(const WebpFile&) = delete;
  ~WebpFile() { WebPDemuxReleaseIterator(&frame_); }

  absl::Status Open(int64_t /*max_pixels*/, MirrorfeedImageHeader& header) {
    MF_RETURN_IF_ERROR(
        Check(WebPGetFeatures(file_.bytes, file_.size, &canvas_)));
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    chunks_.reset(WebPDemuxPartial(&file_, &state));
    if (state != WEBP_DEMUX_PARSE_ERROR && state != WEBP_DEMUX_DONE)
      return Check(VP8_STATUS_NOT_ENOUGH_DATA);
    if (chunks_ == nullptr || !WebPDemuxGetFrame(chunks_.get(), 1, &frame_))
      return DataLoss("the WebP image cannot be decoded: a chunk is corrupt");
    if (frame_.x_offset + frame_.width > canvas_.width ||
        frame_.y_offset + frame_.height > canvas_.height)
      return Check(VP8_STATUS_BITSTREAM_ERROR);

    header.format.height = canvas_.height;
    header.format.width = canvas_.width;
    if (canvas_.has_alpha) header.format.alpha = AlphaKind::kStraight;
    header.format.is_lossy = canvas_.format == kLossy;
    WebPChunkIterator exif = {};
    if (WebPDemuxGetChunk(chunks_.get(), "EXIF", 1, &exif)) {
      header.exif = reinterpret_cast<const char*>(exif.chunk.bytes);
      header.exif_size = exif.chunk.size;
      WebPDemuxReleaseChunkIterator(&exif);
    }
    return absl::OkStatus();
  }

  absl::Status Decode(uint8_t* samples, uint8_t* /*work*/) const {
    const int channels = canvas_.has_alpha ? 4 : 3;
    const int pitch = canvas_.width * channels;
    const size_t bytes = static_cast<size_t>(pitch) * canvas_.height;
    // Around the first frame, the canvas is transparent black.
    if (frame_.width < canvas_.width || frame_.height < canvas_.height)
      std::fill_n(samples, bytes, 0);
    const size_t corner = static_cast<size_t>(pitch) * frame_.y_offset +
                          frame_.x_offset * channels;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
      return FailedPrecondition(
          "libwebp is of another release than its header");
    config.output.colorspace = canvas_.has_alpha ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {samples + corner, pitch, bytes - corner};
    const VP8StatusCode code =
        WebPDecode(frame_.fragment.bytes, frame_.fragment.size, &config);
    // The file is whole, so data that ends too soon is corrupt.
    return Check(code == VP8_STATUS_NOT_ENOUGH_DATA ? VP8_STATUS_BITSTREAM_ERROR
                                                    : code);
  }

 private:
  // Of WebPBitstreamFeatures::format.
  static constexpr int kLossy = 1;

  absl::Status Check(VP8StatusCode code) const {
    if (code == VP8_STATUS_OK) return absl::OkStatus();
    if (code == VP8_STATUS_OUT_OF_MEMORY)
      return absl::ResourceExhaustedError("no memory to decode a WebP image");
    if (code == VP8_STATUS_NOT_ENOUGH_DATA)
      return DataLoss("the WebP image is cut short at byte ", file_.size);
    return DataLoss("the WebP image cannot be decoded: ",
                    code == VP8_STATUS_UNSUPPORTED_FEATURE
                        ? "it uses a feature that libwebp lacks"
                        : "its bitstream is corrupt");
  }

  const WebPData file_;
  WebPBitstreamFeatures canvas_ = {};
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks_{
      nullptr, WebPDemuxDelete};
  WebPIterator frame_ = {};
};

}  // namespace
}  // namespace mirrorfeed::internal

const void* mirrorfeed_webp_v1() {
  return &mirrorfeed::internal::kImageApi<mirrorfeed::internal::WebpFile>;
}
