// WebP, GIF and TIFF files, each by a module that is loaded at its first file.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/image_abi.h"
#include "vision/src/image_reader.h"
#include "vision/src/raster_reader.h"

namespace mirrorfeed::internal {
namespace {

class ModuleReader final : public RasterReader {
 public:
  ModuleReader(std::string_view name, const MirrorfeedImageApi& api)
      : RasterReader(name), api_(api) {}
  ModuleReader(const ModuleReader&) = delete;
  ModuleReader& operator=(const ModuleReader&) = delete;
  ~ModuleReader() override { api_.close(image_); }

  absl::Status ReadHeader(std::string_view file) {
    MF_RETURN_IF_ERROR(StatusOf(api_.open(file.data(), file.size(), kMaxPixels,
                                          &image_, &header_, &error_)));
    format_ = header_.format;
    return absl::OkStatus();
  }

  int orientation() const override {
    return header_.orientation != 0
               ? header_.orientation
               : OrientationIn({header_.exif, header_.exif_size});
  }

 private:
  absl::Status Decode(uint8_t* samples, Scratch& scratch) override {
    std::byte* work = nullptr;
    if (header_.work_bytes > 0) {
      MF_ASSIGN_OR_RETURN(work, scratch.Take(header_.work_bytes));
    }
    return StatusOf(api_.decode(image_, samples,
                                reinterpret_cast<uint8_t*>(work), &error_));
  }

  absl::Status StatusOf(int code) const {
    return {static_cast<absl::StatusCode>(code), error_.message};
  }

  const MirrorfeedImageApi& api_;
  void* image_ = nullptr;
  MirrorfeedImageHeader header_ = {};
  MirrorfeedImageError error_ = {};
};

class ImageModule {
 public:
  // See LoadModule for `shared_symbol`.
  ImageModule(std::string_view format, std::string_view module,
              const char* shared_symbol)
      : format_(format),
        api_(LoadModule(module, kMirrorfeedImageVersion,
                        "run scripts/install-format-dependencies and build "
                        "again, or install the wheel or the .deb",
                        shared_symbol)) {}

  absl::StatusOr<std::unique_ptr<ImageReader>> Open(
      std::string_view file) const {
    // The file is sound, and `ignore_errors` must not drop all of its kind.
    if (!api_.ok())
      return AsStorageFailure(Annotate(
          Concat(format_, " images cannot be decoded"), api_.status()));
    auto reader = std::make_unique<ModuleReader>(
        format_, *static_cast<const MirrorfeedImageApi*>(*api_));
    MF_RETURN_IF_ERROR(reader->ReadHeader(file));
    return reader;
  }

 private:
  const std::string_view format_;
  const absl::StatusOr<const void*> api_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ImageReader>> OpenGif(std::string_view file) {
  static const auto& module = *new ImageModule("GIF", "gif", "DGifOpen");
  return module.Open(file);
}

absl::StatusOr<std::unique_ptr<ImageReader>> OpenTiff(std::string_view file) {
  static const auto& module =
      *new ImageModule("TIFF", "tiff", "TIFFClientOpen");
  return module.Open(file);
}

absl::StatusOr<std::unique_ptr<ImageReader>> OpenWebp(std::string_view file) {
  static const auto& module = *new ImageModule("WebP", "webp", "WebPDecode");
  return module.Open(file);
}

}  // namespace mirrorfeed::internal
