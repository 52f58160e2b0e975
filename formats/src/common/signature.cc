#include "formats/interface/signature.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "formats/interface/format.h"
#include "io/interface/byte_stream.h"
#include "io/interface/compression.h"

namespace mirrorfeed::internal {
namespace {

using std::string_view_literals::operator""sv;

bool IsGzipStart(std::string_view head) {
  return Inflates(head, Compression::kGzip, /*whole=*/false);
}

// Plain data may start as zlib's does, but does not go on like it.
bool IsZlibStart(std::string_view head) {
  return Inflates(head, Compression::kZlib,
                  /*whole=*/head.size() < kHeadBytes);
}

// Two letters prove little, so the size of the second header must fit too.
bool IsBmpStart(std::string_view head) {
  return head.size() >= 18 && head.substr(15, 3) == "\0\0\0"sv &&
         std::ranges::count(std::array{12, 40, 52, 56, 64, 108, 124},
                            head[14]) > 0;
}

constexpr auto kGitLfsMagic = "version https://git-lfs.github.com/spec/"sv;

constexpr auto kConvert = "convert it to a format that is read, such as .npy"sv;
constexpr auto kDecompress = "decompress it first"sv;
constexpr auto kReadZstd =
    "decompress it, or give a stream `compression: zstd`"sv;
constexpr auto kReadImages = "read it with image_folder or read_file"sv;
constexpr auto kReadAudio = "read it with read_file and decode_audio"sv;
constexpr auto kReadBin = "name the .bin file beside it, with its dtype"sv;

// The description of each is the name of its compression.
constexpr auto kCompressedSignatures = std::to_array<Signature>({
    {"gzip", "decompress it, or give a stream `compression: gzip`",
     "\x1f\x8b\x08", 0, IsGzipStart},
    {"zlib", "decompress it, or give a stream `compression: zlib`", "x", 0,
     IsZlibStart},
    {"zstd", kReadZstd, kZstdMagic},
    {"zstd", kReadZstd, kSkippableMagicEnd, 1, IsZstdStart},
    {"xz", kDecompress, "\xfd\x37\x7a\x58\x5a\0"sv},
    {"lz4", kDecompress, "\x04\x22\x4d\x18"},
    {"bzip2", kDecompress, "1AY&SY", 4},
});

// Files that no format of the catalogue reads. The catalogue is tried first.
constexpr auto kOtherSignatures = std::to_array<Signature>({
    {"a PNG image", kReadImages, "\x89PNG\r\n\x1a\n"},
    {"a JPEG image", kReadImages, "\xff\xd8\xff\xe0"},
    {"a JPEG image", kReadImages, "\xff\xd8\xff\xe1"},
    {"a JPEG image", kReadImages, "\xff\xd8\xff\xdb"},
    {"a WebP image", kReadImages, "WEBPVP8", 8},
    {"a BMP image", kReadImages, "BM", 0, IsBmpStart},
    {"a GIF image", kReadImages, "GIF87a"},
    {"a GIF image", kReadImages, "GIF89a"},
    {"a TIFF image", kReadImages, "II*\0"sv},
    {"a TIFF image", kReadImages, "MM\0*"sv},
    {"a TIFF image", kReadImages, "II+\0\x08\0\0\0"sv},
    {"a TIFF image", kReadImages, "MM\0+\0\x08\0\0"sv},
    {"a Git LFS pointer", "fetch its data with `git lfs pull`", kGitLfsMagic},
    {"a MATLAB file", kConvert, "MATLAB "},
    {"a NetCDF file", kConvert, "CDF\1"},
    {"a NetCDF file", kConvert, "CDF\2"},
    {"an Avro file", kConvert, "Obj\1"},
    {"an SQLite database", kConvert, "SQLite format 3"},
    {"a safetensors file", kConvert, "\0\0\0\0{\""sv, 4},
    {"a PyTorch pickle", kConvert, "\x80\x02\x8a\x0a\x6c\xfc"},
    {"a WAV file", kReadAudio, "WAVEfmt ", 8},
    {"a FLAC file", kReadAudio, "fLaC"},
    {"an Ogg file", kReadAudio, "OggS"},
    {"a fairseq index", kReadBin, "TNTIDX"},
    {"a LitGPT packed dataset", "its tokens start at byte 24", "LITPKDS"},
    {"a saved state", "restore it with --restore-state", "MFSTATE\n"},
});

// A text may well start with "PAR1".
bool IsJustText(const Signature& signature, std::string_view head) {
  return signature.magic != kGitLfsMagic &&
         std::ranges::all_of(signature.magic, absl::ascii_isprint) &&
         LooksLikeText(head);
}

const Signature* FindAmong(std::span<const Signature> signatures,
                           std::string_view head) {
  for (const Signature& each : signatures) {
    if (head.substr(std::min(each.offset, head.size()))
            .starts_with(each.magic) &&
        (each.confirm != nullptr ? each.confirm(head)
                                 : !IsJustText(each, head)))
      return &each;
  }
  return nullptr;
}

struct SignatureMatch {
  const Signature* signature = nullptr;
  std::string_view format;
  bool is_compressed = false;
};

SignatureMatch MatchSignature(std::string_view head) {
  head = head.substr(0, kHeadBytes);
  for (const Format& format : FileFormats()) {
    if (const Signature* found = FindAmong(format.signatures, head))
      return {found, format.name};
  }
  if (const Signature* found = FindAmong(kCompressedSignatures, head))
    return {.signature = found, .is_compressed = true};
  return {FindAmong(kOtherSignatures, head)};
}

}  // namespace

std::string_view FormatOf(std::string_view head) {
  return MatchSignature(head).format;
}

std::string_view CompressionOf(std::string_view head) {
  const SignatureMatch match = MatchSignature(head);
  return match.is_compressed ? match.signature->description : "";
}

bool IsEncodedImage(std::string_view head) {
  // A JPEG file may go on with more markers than have a signature.
  if (head.starts_with("\xff\xd8\xff")) return true;
  const Signature* const found =
      FindAmong(kOtherSignatures, head.substr(0, kHeadBytes));
  return found != nullptr && found->advice == kReadImages;
}

bool LooksLikeText(std::string_view head) {
  return std::ranges::none_of(head, [](unsigned char byte) {
    return byte < '\a' || (byte > '\r' && byte < '\x1a');
  });
}

absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted) {
  const SignatureMatch match = MatchSignature(head);
  if (match.signature == nullptr) return absl::OkStatus();
  return DataLoss("it is ", match.is_compressed ? "compressed with " : "",
                  match.signature->description, ", not ", wanted, "; ",
                  match.signature->advice);
}

absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted,
                               std::string_view argument) {
  absl::Status refusal = RefuseKnownFormat(head, wanted);
  if (refusal.ok()) return refusal;
  return DataLoss(refusal.message(), ". To read it as ", wanted,
                  " all the same, give `", argument, "`, even as 0");
}

}  // namespace mirrorfeed::internal
