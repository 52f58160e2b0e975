#ifndef MIRRORFEED_VISION_MODULE_TIFF_HANDLE_H_
#define MIRRORFEED_VISION_MODULE_TIFF_HANDLE_H_

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

// libtiff, on a file in memory. It keeps what libtiff would print, and leaves
// the handlers of the rest of the process alone.
class TiffHandle {
 public:
  explicit TiffHandle(std::string_view file) : file_(file) {}
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;

  // Reads the first directory. libtiff will allocate no more than `max_bytes`
  // at once.
  absl::Status Open(int64_t max_bytes);

  TIFF* get() const { return tiff_.get(); }

  // A tag of one value, or its default. `T` must be the tag's own type.
  template <typename T>
  T Tag(uint32_t tag, T otherwise = 0) const {
    T value = 0;
    return TIFFGetFieldDefaulted(get(), tag, &value) ? value : otherwise;
  }

  // After a call of libtiff's. Some codecs report damage and then succeed.
  absl::Status Check(bool succeeded) const;

 private:
  using Message = std::array<char, 256>;

  static tmsize_t Read(thandle_t handle, void* out, tmsize_t wanted);
  static toff_t Seek(thandle_t handle, toff_t offset, int whence);
  static int OnError(TIFF* tiff, void* handle, const char* function,
                     const char* format, va_list arguments);
  static int OnWarning(TIFF* tiff, void* handle, const char* function,
                       const char* format, va_list arguments);

  const std::string_view file_;
  uint64_t position_ = 0;
  bool is_cut_ = false;
  // The first, or empty. The handlers run within C, so they must not allocate.
  Message error_ = {};
  // Last, since closing it may call the handlers.
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_MODULE_TIFF_HANDLE_H_
