#include "formats/src/codecs/byte_codecs.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "formats/src/codecs/codecs_abi.h"
#include "io/interface/crc32c.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kCodecChecksumBytes = 4;

bool IsCompressor(const ByteCodec& codec) {
  return codec.kind >= ByteCodec::kBlosc;
}

absl::StatusOr<const MirrorfeedCodecsApi*> CodecsApi() {
  static const auto& module = *new absl::StatusOr<const void*>(
      LoadModule("codecs", kMirrorfeedCodecsVersion,
                 "run scripts/install-format-dependencies and build again"));
  MF_RETURN_IF_ERROR(
      Annotate("compressed chunks cannot be read", module.status()));
  return static_cast<const MirrorfeedCodecsApi*>(*module);
}

std::pair<std::string_view, MirrorfeedDecompress> DecompressorOfCodec(
    const MirrorfeedCodecsApi& api, ByteCodec::Kind kind) {
  switch (kind) {
    case ByteCodec::kBlosc:
      return {"blosc", api.blosc};
    case ByteCodec::kGzip:
      return {"gzip", api.gzip};
    case ByteCodec::kHdf5Lz4:
      return {"lz4", api.hdf5_lz4};
    case ByteCodec::kNumcodecsLz4:
      return {"lz4", api.numcodecs_lz4};
    case ByteCodec::kLzf:
      return {"lzf", api.lzf};
    case ByteCodec::kZlib:
      return {"deflate", api.zlib};
    default:
      return {"zstd", api.zstd};
  }
}

// The most bytes that `codecs` can encode `size` bytes into.
int64_t MaxEncodedBytes(std::span<const ByteCodec> codecs, int64_t size) {
  for (const ByteCodec& codec : codecs) {
    if (IsCompressor(codec)) {
      size = SaturatingAdd(size, size / 8 + 1024);
    } else if (codec.kind != ByteCodec::kShuffle) {
      size = SaturatingAdd(size, kCodecChecksumBytes);
    }
  }
  return size;
}

template <int64_t kBytes>
void InterleaveBytePlanes(const uint8_t* in, int64_t count, uint8_t* out) {
  RunVectorized([in, count, out] {
    const uint8_t* __restrict const from = in;
    uint8_t* __restrict const to = out;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 16
      for (int64_t plane = 0; plane < kBytes; ++plane)
        to[i * kBytes + plane] = from[plane * count + i];
    }
  });
}

// Shuffled data has each value's first byte, then each one's second, and so on.
// Bytes that make no whole value stay at the end.
void UnshuffleBytes(const uint8_t* in, int64_t size, int64_t value_bytes,
                    uint8_t* out) {
  const int64_t count = size / value_bytes;
  const int64_t whole = count * value_bytes;
  std::copy(in + whole, in + size, out + whole);
  if (value_bytes == 2) return InterleaveBytePlanes<2>(in, count, out);
  if (value_bytes == 4) return InterleaveBytePlanes<4>(in, count, out);
  if (value_bytes == 8) return InterleaveBytePlanes<8>(in, count, out);
  if (value_bytes == 16) return InterleaveBytePlanes<16>(in, count, out);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t plane = 0; plane < value_bytes; ++plane)
      out[i * value_bytes + plane] = in[plane * count + i];
  }
}

// HDF5's, which no library exports: of big-endian words, the last one padded.
bool MatchesFletcher32(const uint8_t* bytes, int64_t size, uint32_t stored) {
  constexpr uint64_t kModulus = 65535;
  // Short enough that a block's sums fit 32 bits.
  constexpr uint32_t kBlockWords = 256;
  uint64_t sum = 0;
  uint64_t sum_of_sums = 0;
  int64_t done = 0;
  for (; size - done >= 2 * kBlockWords; done += 2 * kBlockWords) {
    uint32_t plain = 0;
    uint32_t weighted = 0;
    RunVectorized([&, block = bytes + done] {
      for (size_t i = 0; i < kBlockWords; ++i) {
        const uint32_t word = block[2 * i] << 8 | block[2 * i + 1];
        plain += word;
        weighted += (kBlockWords - static_cast<uint32_t>(i)) * word;
      }
    });
    sum_of_sums = (sum_of_sums + kBlockWords * sum + weighted) % kModulus;
    sum = (sum + plain) % kModulus;
  }
  for (; done < size; done += 2) {
    sum += bytes[done] << 8 | (done + 1 < size ? bytes[done + 1] : 0);
    sum_of_sums += sum;
  }
  const auto matches = [&](uint32_t both) {
    return (both & 0xffff) % kModulus == sum % kModulus &&
           (both >> 16) % kModulus == sum_of_sums % kModulus;
  };
  // HDF5 before 1.6.3 swapped the bytes of each sum, which it still accepts.
  return matches(stored) ||
         matches((stored & 0x00ff00ff) << 8 | (stored >> 8 & 0x00ff00ff));
}

// `size` counts the checksum at the end too.
absl::Status CheckChunkChecksum(ByteCodec::Kind kind, uint8_t* bytes,
                                int64_t size) {
  const bool is_crc = kind == ByteCodec::kCrc32c;
  size -= kCodecChecksumBytes;
  if (size >= 0) {
    const auto stored = Load<uint32_t>(bytes + size);
    if (is_crc ? Crc32c({reinterpret_cast<const char*>(bytes),
                         static_cast<size_t>(size)}) == stored
               : MatchesFletcher32(bytes, size, stored))
      return absl::OkStatus();
  }
  return DataLoss("its ", is_crc ? "crc32c" : "fletcher32",
                  " checksum does not match, so it is damaged or cut short");
}

}  // namespace

absl::Status LoadCodecs(std::span<const ByteCodec> codecs) {
  return std::ranges::any_of(codecs, IsCompressor) ? CodecsApi().status()
                                                   : absl::OkStatus();
}

absl::StatusOr<MirrorfeedDecompress> LoadDecompressor(ByteCodec::Kind kind) {
  MF_ASSIGN_OR_RETURN(const MirrorfeedCodecsApi* api, CodecsApi());
  return DecompressorOfCodec(*api, kind).second;
}

absl::StatusOr<Buffer> UndoCodecs(std::span<const ByteCodec> codecs,
                                  Buffer stored, int64_t size,
                                  ChunkMemory& memory) {
  Buffer bytes = std::move(stored);
  int64_t count = bytes.size();
  for (size_t i = codecs.size(); i-- > 0;) {
    const ByteCodec& codec = codecs[i];
    if (IsCompressor(codec)) {
      MF_ASSIGN_OR_RETURN(const MirrorfeedCodecsApi* api, CodecsApi());
      MF_ASSIGN_OR_RETURN(
          Buffer out, memory.Allocate(MaxEncodedBytes(codecs.first(i), size)));
      const auto [name, decompress] = DecompressorOfCodec(*api, codec.kind);
      size_t written = out.size();
      if (const char* const failure =
              decompress(bytes.as<char>(), count, out.as<char>(), &written))
        return DataLoss("its ", name, " data ", failure);
      bytes = std::move(out);
      count = static_cast<int64_t>(written);
    } else if (codec.kind != ByteCodec::kShuffle) {
      MF_RETURN_IF_ERROR(
          CheckChunkChecksum(codec.kind, bytes.as<uint8_t>(), count));
      count -= kCodecChecksumBytes;
    } else if (codec.value_bytes > 1) {
      MF_ASSIGN_OR_RETURN(Buffer out, memory.Allocate(count));
      UnshuffleBytes(bytes.as<uint8_t>(), count, codec.value_bytes,
                     out.as<uint8_t>());
      bytes = std::move(out);
    }
  }
  if (count == size) return bytes;
  return DataLoss("it decodes to ", count, " bytes, but must have ", size);
}

}  // namespace mirrorfeed::internal
