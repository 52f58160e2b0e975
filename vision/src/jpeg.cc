// JPEG files, by libjpeg-turbo.

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

// These need <cstdio> first, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::internal {
namespace {

// Each scan of a progressive file is a pass over the image, and a small file
// can have thousands. Encoders write about ten.
constexpr int kMaxScans = 200;

// After these libjpeg would make up pixels. Its other warnings are of quirks
// that real cameras have.
bool LosesPixels(int warning) {
  return warning == JWRN_JPEG_EOF || warning == JWRN_HIT_MARKER ||
         warning == JWRN_HUFF_BAD_CODE || warning == JWRN_ARITH_BAD_CODE ||
         warning == JWRN_MUST_RESYNC || warning == JWRN_BOGUS_PROGRESSION;
}

// In place. Adobe's programs, which write nearly all such files, store the inks
// inverted.
void ConvertInks(uint8_t* row, int64_t width, bool is_inverted, int channels) {
  for (int64_t x = 0; x < width; ++x) {
    const auto light = [&](int ink) {
      return is_inverted ? row[4 * x + ink] : 255 - row[4 * x + ink];
    };
    const auto colour = [&](int ink) {
      return static_cast<uint8_t>((light(ink) * light(3) + 127) / 255);
    };
    std::array<uint8_t, 4> pixel = {colour(0), colour(1), colour(2), 255};
    if (channels == 1) pixel[0] = Luma(pixel[0], pixel[1], pixel[2]);
    std::copy_n(pixel.begin(), channels, row + x * channels);
  }
}

class JpegReader final : public ImageReader {
 public:
  explicit JpegReader(std::string_view file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Escape;
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && LosesPixels(jpeg->err->msg_code)) Escape(jpeg);
    };
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number >
          kMaxScans)
        Escape(jpeg);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() override { jpeg_destroy_decompress(&jpeg_); }

  absl::Status ReadHeader() {
    return Guarded([this] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file_.data()),
                   file_.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, /*length_limit=*/0xFFFF);
      jpeg_read_header(&jpeg_, /*require_image=*/TRUE);
    });
  }

  ImageSize size() const override {
    return {jpeg_.image_height, jpeg_.image_width};
  }

  int orientation() const override {
    for (auto* marker = jpeg_.marker_list; marker != nullptr;
         marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data),
                                  marker->data_length);
      if (data.starts_with("Exif")) return OrientationIn(data);
    }
    return 1;
  }

  int largest_reduction() const override { return 8; }

  bool is_baseline_jpeg() const override {
    const auto components = std::span(jpeg_.comp_info, jpeg_.num_components);
    const auto is_subsampled_plainly = [&](const jpeg_component_info& each) {
      const int most = each.component_index == 0 ? 2 : 1;
      return each.h_samp_factor <= most &&
             each.v_samp_factor <= each.h_samp_factor;
    };
    return has_end() && !jpeg_.progressive_mode && !jpeg_.arith_code &&
           jpeg_.comps_in_scan == jpeg_.num_components &&
           (jpeg_.jpeg_color_space == JCS_YCbCr ||
            jpeg_.jpeg_color_space == JCS_GRAYSCALE) &&
           std::ranges::all_of(components, is_subsampled_plainly);
  }

  absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                              Scratch& scratch) override {
    const bool has_inks = jpeg_.num_components == 4;
    jpeg_.out_color_space = has_inks        ? JCS_CMYK
                            : channels == 1 ? JCS_GRAYSCALE
                            : channels == 3 ? JCS_RGB
                                            : JCS_EXT_RGBA;
    jpeg_.scale_denom = part.reduction;
    JDIMENSION left = 0;
    MF_RETURN_IF_ERROR(Guarded([&] { left = StartAt(part); }));

    const int64_t pitch = RoundUp(
        int64_t{jpeg_.output_width} * jpeg_.output_components, kAlignment);
    MF_ASSIGN_OR_RETURN(std::byte* const pixels,
                        scratch.Take(pitch * part.rows.length));
    MF_ASSIGN_OR_RETURN(std::byte* const spare_row, scratch.Take(pitch));
    std::vector<JSAMPROW> rows(part.rows.length);
    for (size_t y = 0; y < rows.size(); ++y)
      rows[y] = reinterpret_cast<JSAMPROW>(pixels + y * pitch);
    MF_RETURN_IF_ERROR(Guarded([&] {
      for (size_t y = 0; y < rows.size();)
        y += jpeg_read_scanlines(&jpeg_, &rows[y], rows.size() - y);
      if (!has_end()) ReadToEnd(reinterpret_cast<JSAMPROW>(spare_row));
    }));
    for (size_t y = 0; has_inks && y < rows.size(); ++y)
      ConvertInks(rows[y], jpeg_.output_width, jpeg_.saw_Adobe_marker != 0,
                  channels);
    return Pixels{pixels + (part.columns.start - left) * channels, pitch};
  }

  absl::Status ReadMask(absl::FunctionRef<uint16_t*()> /*room*/,
                        Scratch& /*scratch*/) override {
    return LossyMask("JPEG");
  }

 private:
  [[noreturn]] static void Escape(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegReader*>(jpeg->client_data)->escape_, 1);
  }

  // A failure jumps out of `calls`, so they must own nothing.
  absl::Status Guarded(absl::FunctionRef<void()> calls) {
    if (setjmp(escape_) != 0) return Failure();
    calls();
    return absl::OkStatus();
  }

  absl::Status Failure() {
    if (jpeg_.input_scan_number > kMaxScans)
      return DataLoss("the JPEG image is over the limit of ", kMaxScans,
                      " scans");
    if (errors_.msg_code == JWRN_JPEG_EOF)
      return DataLoss("the JPEG image is cut short at byte ", file_.size());
    std::array<char, JMSG_LENGTH_MAX> message;
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_),
                           message.data());
    if (errors_.msg_code == JERR_OUT_OF_MEMORY)
      return absl::ResourceExhaustedError(message.data());
    return DataLoss("the JPEG image cannot be decoded: ", message.data());
  }

  // Whether its last bytes are the marker that ends an image. If not, it is cut
  // short or has more after that, and only reading it all can tell.
  bool has_end() const { return file_.ends_with("\xFF\xD9"); }

  // Returns the first column that it will give.
  JDIMENSION StartAt(const ImagePart& part) {
    jpeg_start_decompress(&jpeg_);
    // Colour is stored coarsely, and a pixel's is blended from its neighbours'.
    const int32_t margin = 2 * jpeg_.max_h_samp_factor;
    JDIMENSION left = std::max(part.columns.start - margin, 0);
    JDIMENSION width =
        std::min<JDIMENSION>(part.columns.end() + margin, jpeg_.output_width) -
        left;
    jpeg_crop_scanline(&jpeg_, &left, &width);
    if (part.rows.start > 0) jpeg_skip_scanlines(&jpeg_, part.rows.start);
    return left;
  }

  void ReadToEnd(JSAMPROW row) {
    while (jpeg_.output_scanline < jpeg_.output_height)
      jpeg_read_scanlines(&jpeg_, &row, 1);
    jpeg_finish_decompress(&jpeg_);
  }

  const std::string_view file_;
  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf escape_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ImageReader>> OpenJpeg(std::string_view file) {
  auto reader = std::make_unique<JpegReader>(file);
  MF_RETURN_IF_ERROR(reader->ReadHeader());
  return reader;
}

}  // namespace mirrorfeed::internal
