// BMP files. The small libraries for them lack run lengths or a palette's
// indices, and those that have all bring a desktop's libraries with them.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_reader.h"
#include "vision/src/packed_samples.h"
#include "vision/src/raster_reader.h"

namespace mirrorfeed::internal {
namespace {

// The file's own header comes first, and then the bitmap's.
constexpr int64_t kBmpFileHeaderBytes = 14;
// The oldest, of OS/2, has sizes of 16 bits and colours of 3 bytes.
constexpr int64_t kBmpCoreHeaderBytes = 12;
constexpr int64_t kBmpInfoHeaderBytes = 40;

enum BmpCompression : uint8_t {
  kBmpPlain = 0,
  kBmpRle8 = 1,
  kBmpRle4 = 2,
  kBmpBitFields = 3,
  kBmpJpeg = 4,
  kBmpPng = 5,
  kBmpAlphaBitFields = 6,
};

// Where a pixel of 16 to 32 bits has one channel.
class BitField {
 public:
  BitField() = default;
  explicit BitField(uint32_t mask)
      : shift_(mask == 0 ? 0 : std::countr_zero(mask)), most_(mask >> shift_) {}

  bool is_empty() const { return most_ == 0; }
  bool is_contiguous() const { return (most_ & (most_ + 1)) == 0; }

  uint8_t LevelIn(uint32_t pixel) const {
    const uint32_t value = pixel >> shift_ & most_;
    return most_ == 255 || most_ == 0 ? value : uint64_t{value} * 255 / most_;
  }

 private:
  int shift_ = 0;
  uint32_t most_ = 0;
};

class BmpReader final : public RasterReader {
 public:
  explicit BmpReader(std::string_view file)
      : RasterReader("BMP"),
        bytes_(reinterpret_cast<const uint8_t*>(file.data())),
        size_(std::ssize(file)) {}

  absl::Status ReadHeader() {
    MF_RETURN_IF_ERROR(Need(kBmpFileHeaderBytes + 4));
    header_bytes_ = Number(14, 4);
    if (std::ranges::count(std::array{12, 40, 52, 56, 64, 108, 124},
                           header_bytes_) == 0)
      return Corrupt("no version has a header of ", header_bytes_, " bytes");
    start_ = kBmpFileHeaderBytes + header_bytes_;
    MF_RETURN_IF_ERROR(Need(start_));
    const bool is_core = header_bytes_ == kBmpCoreHeaderBytes;
    const auto side = [&](int i) -> int64_t {
      if (is_core) return Number(18 + 2 * i, 2);
      return static_cast<int32_t>(Number(18 + 4 * i, 4));
    };
    format_.width = side(0);
    format_.height = std::abs(side(1));
    is_top_down_ = side(1) < 0;
    if (format_.width <= 0 || format_.height == 0)
      return Corrupt("it has height ", format_.height, " and width ",
                     format_.width);
    MF_RETURN_IF_ERROR(CheckPixelLimit(size()));
    bits_ = static_cast<int>(Number(is_core ? 24 : 28, 2));
    compression_ = is_core ? 0 : Number(30, 4);
    MF_RETURN_IF_ERROR(CheckEncoding());
    MF_RETURN_IF_ERROR(bits_ <= 8 ? ReadPalette() : ReadBitFields());
    // Some writers leave the palette out of the offset, or give none.
    start_ = std::max<int64_t>(start_, Number(10, 4));
    if (has_runs()) return absl::OkStatus();
    // Some also leave out the last row's padding.
    return Need(start_ + (format_.height - 1) * pitch() +
                CeilDivide(format_.width * bits_, 8));
  }

 private:
  template <typename... Parts>
  static absl::Status Corrupt(const Parts&... cause) {
    return DataLoss("the BMP image cannot be decoded: ", cause...);
  }

  absl::Status Need(int64_t end) const {
    if (end <= size_) return absl::OkStatus();
    return DataLoss("the BMP image is cut short at byte ", size_);
  }

  uint32_t Number(int64_t offset, int bytes) const {
    uint32_t number = 0;
    for (int i = 0; i < bytes; ++i)
      number |= uint32_t{bytes_[offset + i]} << 8 * i;
    return number;
  }

  bool has_runs() const {
    return compression_ == kBmpRle8 || compression_ == kBmpRle4;
  }
  bool has_masks() const {
    return compression_ == kBmpBitFields || compression_ == kBmpAlphaBitFields;
  }
  int64_t pitch() const { return CeilDivide(format_.width * bits_, 32) * 4; }

  absl::Status CheckEncoding() const {
    if (compression_ == kBmpJpeg || compression_ == kBmpPng)
      return Corrupt("it wraps a ", compression_ == kBmpJpeg ? "JPEG" : "PNG",
                     " file, as only printers take");
    const bool is_direct = bits_ == 16 || bits_ == 24 || bits_ == 32;
    const bool is_indexed =
        bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8;
    if ((compression_ == kBmpPlain && (is_direct || is_indexed)) ||
        (compression_ == kBmpRle8 && bits_ == 8) ||
        (compression_ == kBmpRle4 && bits_ == 4) || (has_masks() && is_direct))
      return absl::OkStatus();
    return Corrupt("it has ", bits_, " bits for each pixel, with compression ",
                   compression_);
  }

  absl::Status ReadPalette() {
    const bool is_core = header_bytes_ == kBmpCoreHeaderBytes;
    const int entry_bytes = is_core ? 3 : 4;
    int64_t colours = is_core ? 0 : Number(46, 4);
    if (colours == 0 || colours > 1 << bits_) colours = 1 << bits_;
    // A palette that is not counted may end where the pixels start.
    if (const int64_t room = Number(10, 4) - start_; room > 0)
      colours = std::min(colours, room / entry_bytes);
    MF_RETURN_IF_ERROR(Need(start_ + colours * entry_bytes));
    UsePalette(format_);
    for (int64_t i = 0; i < colours; ++i, start_ += entry_bytes)
      std::reverse_copy(bytes_ + start_, bytes_ + start_ + 3,
                        format_.palette[i]);
    return absl::OkStatus();
  }

  // Without masks, the fourth byte of a pixel is padding and not alpha.
  absl::Status ReadBitFields() {
    std::array<uint32_t, 4> masks = {0xFF0000, 0xFF00, 0xFF, 0};
    if (bits_ == 16) masks = {0x7C00, 0x3E0, 0x1F, 0};
    if (has_masks()) {
      // The later headers hold them where they follow the first.
      constexpr int64_t kMasksAt = kBmpFileHeaderBytes + kBmpInfoHeaderBytes;
      const int count =
          header_bytes_ >= 56 || compression_ == kBmpAlphaBitFields ? 4 : 3;
      start_ = std::max(start_, kMasksAt + 4 * count);
      MF_RETURN_IF_ERROR(Need(start_));
      for (int i = 0; i < count; ++i) masks[i] = Number(kMasksAt + 4 * i, 4);
      if (bits_ == 32 && masks == std::array<uint32_t, 4>{})
        masks = {0xFF0000, 0xFF00, 0xFF, 0xFF000000};
    }
    for (int i = 0; i < 4; ++i) {
      // Writers also give an alpha mask for bits that a pixel does not have.
      fields_[i] = BitField(masks[i] & ~0U >> (32 - bits_));
      if (!fields_[i].is_contiguous())
        return Corrupt("the bits of a channel's mask are not together");
    }
    if (!fields_[3].is_empty()) format_.alpha = AlphaKind::kStraight;
    return absl::OkStatus();
  }

  // `y` counts in the file's order.
  uint8_t* RowOf(uint8_t* samples, int64_t y) const {
    return samples + (is_top_down_ ? y : format_.height - 1 - y) *
                         format_.width * format_.samples();
  }

  absl::Status Decode(uint8_t* samples, Scratch& /*scratch*/) override {
    if (has_runs()) return DecodeRuns(samples);
    const int64_t width = format_.width;
    const int channels = format_.samples();
    for (int64_t y = 0; y < format_.height; ++y) {
      const int64_t row = start_ + y * pitch();
      const uint8_t* const in = bytes_ + row;
      uint8_t* const out = RowOf(samples, y);
      if (bits_ <= 8) {
        for (int64_t x = 0; x < width; ++x) out[x] = PackedSample(in, bits_, x);
      } else if (bits_ == 24 && !has_masks()) {
        for (int64_t i = 0; i < 3 * width; i += 3)
          std::reverse_copy(in + i, in + i + 3, out + i);
      } else {
        for (int64_t x = 0; x < width; ++x) {
          const uint32_t pixel = Number(row + x * (bits_ / 8), bits_ / 8);
          for (int i = 0; i < channels; ++i)
            out[x * channels + i] = fields_[i].LevelIn(pixel);
        }
      }
    }
    return absl::OkStatus();
  }

  // Pairs of a count and a value. A count of zero starts a command, or literal
  // pixels. Pixels that are passed over have index 0, and those that overrun a
  // row are dropped, as in viewers.
  absl::Status DecodeRuns(uint8_t* samples) const {
    constexpr int kEndOfRow = 0;
    constexpr int kEndOfImage = 1;
    constexpr int kMove = 2;
    const auto [height, width] = size();
    std::fill_n(samples, height * width, 0);
    int64_t at = start_;
    for (int64_t x = 0, y = 0; y < height - (x >= width ? 1 : 0);) {
      MF_RETURN_IF_ERROR(Need(at + 2));
      const int count = bytes_[at];
      const uint8_t value = bytes_[at + 1];
      at += 2;
      uint8_t* const out = RowOf(samples, y);
      if (count > 0) {
        for (int i = 0; i < count && x < width; ++i)
          out[x++] = bits_ == 8 ? value : PackedSample(&value, 4, i % 2);
      } else if (value == kEndOfRow) {
        x = 0;
        ++y;
      } else if (value == kEndOfImage) {
        break;
      } else if (value == kMove) {
        MF_RETURN_IF_ERROR(Need(at + 2));
        x += bytes_[at];
        y += bytes_[at + 1];
        at += 2;
      } else {
        const int64_t length = CeilDivide(value * bits_, 8);
        MF_RETURN_IF_ERROR(Need(at + length));
        for (int i = 0; i < value && x < width; ++i)
          out[x++] = PackedSample(bytes_ + at, bits_, i);
        at += RoundUp(length, 2);
      }
    }
    return absl::OkStatus();
  }

  const uint8_t* const bytes_;
  const int64_t size_;
  int64_t header_bytes_ = 0;
  // The end of what has been read, and finally where the pixels start.
  int64_t start_ = 0;
  // Of a pixel.
  int bits_ = 0;
  uint32_t compression_ = kBmpPlain;
  bool is_top_down_ = false;
  std::array<BitField, 4> fields_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ImageReader>> OpenBmp(std::string_view file) {
  auto reader = std::make_unique<BmpReader>(file);
  MF_RETURN_IF_ERROR(reader->ReadHeader());
  return reader;
}

}  // namespace mirrorfeed::internal
