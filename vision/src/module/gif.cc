// The module for GIF files, by giflib. It reads up to the end of the first
// frame.

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_abi.h"
#include "vision/src/module/image_api.h"

namespace mirrorfeed::internal {
namespace {

// The rows that one pass over a frame has.
struct GifPass {
  int first;
  int step;
};
constexpr std::array<GifPass, 1> kPlainPasses = {{{0, 1}}};
constexpr std::array<GifPass, 4> kInterlacedPasses = {
    {{0, 8}, {4, 8}, {2, 4}, {1, 2}}};

class GifFile {
 public:
  explicit GifFile(std::string_view file) : file_(file) {}
  GifFile(const GifFile&) = delete;
  GifFile& operator=(const GifFile&) = delete;
  ~GifFile() {
    if (gif_ != nullptr) DGifCloseFile(gif_, /*ErrorCode=*/nullptr);
  }

  absl::Status Open(int64_t /*max_pixels*/, MirrorfeedImageHeader& header) {
    int error = D_GIF_SUCCEEDED;
    gif_ = DGifOpen(this, ReadBytes, &error);
    if (gif_ == nullptr) return Failure(error);
    MF_RETURN_IF_ERROR(FindFrame());
    const GifImageDesc& frame = gif_->Image;
    if (frame.Width == 0 || frame.Height == 0)
      return DataLoss("the GIF image's first frame has no pixels");
    // As in Pillow, a screen that is too small grows to hold the frame.
    height_ = std::max(gif_->SHeight, frame.Top + frame.Height);
    width_ = std::max(gif_->SWidth, frame.Left + frame.Width);
    header.format.height = height_;
    header.format.width = width_;
    ReadPalette(header.format);
    return absl::OkStatus();
  }

  absl::Status Decode(uint8_t* samples, uint8_t* /*work*/) {
    const GifImageDesc& frame = gif_->Image;
    std::fill_n(samples, height_ * width_, std::max(transparent_, 0));
    for (const auto [first, step] :
         frame.Interlace ? std::span<const GifPass>(kInterlacedPasses)
                         : kPlainPasses) {
      for (int y = first; y < frame.Height; y += step) {
        MF_RETURN_IF_ERROR(Check(
            DGifGetLine(gif_, samples + (frame.Top + y) * width_ + frame.Left,
                        frame.Width)));
      }
    }
    return absl::OkStatus();
  }

 private:
  static int ReadBytes(GifFileType* gif, GifByteType* out, int wanted) {
    auto& own = *static_cast<GifFile*>(gif->UserData);
    const auto count = static_cast<int>(
        own.file_.copy(reinterpret_cast<char*>(out), wanted, own.position_));
    own.position_ += count;
    own.is_cut_ |= count < wanted;
    return count;
  }

  absl::Status FindFrame() {
    while (true) {
      GifRecordType type = UNDEFINED_RECORD_TYPE;
      // Some writers leave stray bytes between records, which viewers skip.
      if (DGifGetRecordType(gif_, &type) == GIF_ERROR && is_cut_)
        return Failure(gif_->Error);
      if (type == IMAGE_DESC_RECORD_TYPE) return Check(DGifGetImageDesc(gif_));
      if (type == TERMINATE_RECORD_TYPE)
        return DataLoss("the GIF image has no frame");
      if (type == EXTENSION_RECORD_TYPE) MF_RETURN_IF_ERROR(ReadExtension());
    }
  }

  absl::Status ReadExtension() {
    int code = 0;
    // Its length, and then its bytes.
    GifByteType* block = nullptr;
    MF_RETURN_IF_ERROR(Check(DGifGetExtension(gif_, &code, &block)));
    GraphicsControlBlock control = {};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      transparent_ = control.TransparentColor;
    while (block != nullptr)
      MF_RETURN_IF_ERROR(Check(DGifGetExtensionNext(gif_, &block)));
    return absl::OkStatus();
  }

  // A file with none has levels of grey.
  void ReadPalette(RasterFormat& format) const {
    UsePalette(format);
    const ColorMapObject* const map = gif_->Image.ColorMap != nullptr
                                          ? gif_->Image.ColorMap
                                          : gif_->SColorMap;
    for (int i = 0; i < (map != nullptr ? map->ColorCount : 256); ++i) {
      const auto grey = static_cast<GifByteType>(i);
      const auto [red, green, blue] =
          map != nullptr ? map->Colors[i] : GifColorType{grey, grey, grey};
      std::ranges::copy(std::array{red, green, blue}, format.palette[i]);
    }
    if (transparent_ != NO_TRANSPARENT_COLOR)
      format.palette[transparent_][3] = 0;
  }

  absl::Status Check(int result) const {
    return result == GIF_OK ? absl::OkStatus() : Failure(gif_->Error);
  }

  absl::Status Failure(int error) const {
    if (is_cut_)
      return DataLoss("the GIF image is cut short at byte ", file_.size());
    if (error == D_GIF_ERR_NOT_ENOUGH_MEM)
      return absl::ResourceExhaustedError("no memory to decode a GIF image");
    const char* const cause = GifErrorString(error);
    // giflib also blames the reading for a code size that is out of range.
    return DataLoss("the GIF image cannot be decoded: ",
                    cause == nullptr || error == D_GIF_ERR_READ_FAILED
                        ? "its frame is corrupt"
                        : cause);
  }

  const std::string_view file_;
  size_t position_ = 0;
  bool is_cut_ = false;
  GifFileType* gif_ = nullptr;
  int transparent_ = NO_TRANSPARENT_COLOR;
  int64_t height_ = 0;
  int64_t width_ = 0;
};

}  // namespace
}  // namespace mirrorfeed::internal

const void* mirrorfeed_gif_v1() {
  return &mirrorfeed::internal::kImageApi<mirrorfeed::internal::GifFile>;
}
