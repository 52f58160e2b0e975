// The module that decompresses chunks, each with its codec's own library.

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "formats/src/codecs/codecs_abi.h"

namespace mirrorfeed::internal::codecs {
namespace {

constexpr char kDamaged[] = "is damaged or cut short";
constexpr char kTooLong[] = "decodes to more bytes than the chunk has";

const char* Blosc(const char* in, size_t in_size, char* out, size_t* out_size) {
  size_t size = 0;
  if (blosc_cbuffer_validate(in, in_size, &size) != 0) return kDamaged;
  if (size > *out_size) return kTooLong;
  const int count =
      blosc_decompress_ctx(in, out, size, /*numinternalthreads=*/1);
  if (count < 0) return "is damaged, or needs a compressor that Blosc lacks";
  *out_size = count;
  return nullptr;
}

// gzip allows one member after another.
template <auto kInflate>
const char* Inflate(const char* in, size_t in_size, char* out,
                    size_t* out_size) {
  const std::unique_ptr<libdeflate_decompressor,
                        decltype(&libdeflate_free_decompressor)>
      decompressor(libdeflate_alloc_decompressor(),
                   libdeflate_free_decompressor);
  if (decompressor == nullptr) return "cannot be decoded for lack of memory";
  size_t read = 0;
  size_t written = 0;
  do {
    size_t in_count = 0;
    size_t out_count = 0;
    const libdeflate_result result =
        kInflate(decompressor.get(), in + read, in_size - read, out + written,
                 *out_size - written, &in_count, &out_count);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return kTooLong;
    if (result != LIBDEFLATE_SUCCESS) return kDamaged;
    read += in_count;
    written += out_count;
  } while (kInflate == libdeflate_gzip_decompress_ex && read < in_size &&
           in[read] != 0);
  *out_size = written;
  return nullptr;
}

bool Lz4Block(const char* in, size_t in_size, char* out, size_t out_size) {
  return in_size <= INT_MAX && out_size <= INT_MAX &&
         LZ4_decompress_safe(in, out, static_cast<int>(in_size),
                             static_cast<int>(out_size)) ==
             static_cast<int>(out_size);
}

uint64_t BigEndianAt(const char* bytes, int count) {
  uint64_t value = 0;
  for (int i = 0; i < count; ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

// The whole size, that of a block, and then each block after its stored size.
// A block that did not shrink is stored as it is.
const char* Hdf5Lz4(const char* in, size_t in_size, char* out,
                    size_t* out_size) {
  size_t read = 12;
  if (in_size < read) return kDamaged;
  const size_t size = BigEndianAt(in, 8);
  const size_t block = BigEndianAt(in + 8, 4);
  if (size > *out_size) return kTooLong;
  for (size_t written = 0; written < size; written += block) {
    if (block == 0 || in_size - read < 4) return kDamaged;
    const size_t stored = BigEndianAt(in + read, 4);
    const size_t count = std::min(block, size - written);
    read += 4;
    if (stored > in_size - read) return kDamaged;
    if (stored == count) {
      std::memcpy(out + written, in + read, count);
    } else if (!Lz4Block(in + read, stored, out + written, count)) {
      return kDamaged;
    }
    read += stored;
  }
  *out_size = size;
  return nullptr;
}

// The size, little-endian, and one block.
const char* NumcodecsLz4(const char* in, size_t in_size, char* out,
                         size_t* out_size) {
  uint32_t size = 0;
  if (in_size < sizeof(size)) return kDamaged;
  std::memcpy(&size, in, sizeof(size));
  if (size > *out_size) return kTooLong;
  *out_size = size;
  return Lz4Block(in + sizeof(size), in_size - sizeof(size), out, size)
             ? nullptr
             : kDamaged;
}

const char* Lzf(const char* in, size_t in_size, char* out, size_t* out_size) {
  // The library reads a byte before it looks at the size.
  if (in_size == 0 || in_size > UINT_MAX) return kDamaged;
  errno = 0;
  *out_size =
      lzf_decompress(in, in_size, out, std::min<size_t>(*out_size, UINT_MAX));
  if (*out_size > 0) return nullptr;
  return errno == E2BIG ? kTooLong : kDamaged;
}

const char* Zstd(const char* in, size_t in_size, char* out, size_t* out_size) {
  *out_size = ZSTD_decompress(out, *out_size, in, in_size);
  if (ZSTD_isError(*out_size) == 0) return nullptr;
  return ZSTD_getErrorCode(*out_size) == ZSTD_error_dstSize_tooSmall ? kTooLong
                                                                     : kDamaged;
}

constexpr MirrorfeedCodecsApi kApi = {
    .blosc = Blosc,
    .gzip = Inflate<libdeflate_gzip_decompress_ex>,
    .hdf5_lz4 = Hdf5Lz4,
    .numcodecs_lz4 = NumcodecsLz4,
    .lzf = Lzf,
    .zlib = Inflate<libdeflate_zlib_decompress_ex>,
    .zstd = Zstd};

}  // namespace
}  // namespace mirrorfeed::internal::codecs

const void* mirrorfeed_codecs_v1() {
  return &mirrorfeed::internal::codecs::kApi;
}
