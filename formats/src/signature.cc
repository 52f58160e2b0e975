#include "formats/interface/signature.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "formats/src/common/record_format.h"
#include "io/interface/compression.h"

namespace mirrorfeed::internal {
namespace {

using enum FileFormat;
using std::string_view_literals::operator""sv;

// Plain data may start as zlib's does, but does not go on like it.
template <Compression kCompression>
bool Inflates(std::string_view head) {
  const bool is_long = head.size() >= kHeadBytes;
  Inflater inflater(kCompression);
  std::array<char, kHeadBytes> room;
  do {
    std::span<char> out = room;
    if (!inflater.Inflate(head, out).ok()) return false;
  } while (!head.empty());
  return is_long || kCompression == Compression::kGzip ||
         inflater.is_between_members();
}

// After the type of bytes: the rank, and big-endian dimensions that could be
// real.
bool HasIdxDimensions(std::string_view head) {
  const size_t rank = head.size() > 3 ? head[3] : 0;
  if (rank < 1 || rank > 4 || head.size() <= 4 + 4 * rank) return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t zeros = head.substr(4 + 4 * axis, 4).find_first_not_of('\0');
    if (zeros == head.npos || zeros < (axis == 0 ? 1 : 2)) return false;
  }
  return true;
}

// After the marker and a length: the start of the schema's flatbuffer.
bool HasArrowSchema(std::string_view head) {
  return head.size() > 16 && head.substr(8, 8) == "\x10\0\0\0\0\0\x0a\0"sv;
}

constexpr auto kGitLfsMagic = "version https://git-lfs.github.com/spec/"sv;

constexpr auto kConvert = "convert it to a format that is read, such as .npy"sv;
constexpr auto kDecompress = "decompress it first"sv;
constexpr auto kReadImages = "read it with image_folder or read_file"sv;
constexpr auto kReadTokens = "read it with token_windows"sv;
constexpr auto kReadBin = "name the .bin file beside it, with its dtype"sv;

constexpr auto kSignatures = std::to_array<Signature>({
    {kNpy, "a NumPy array", "read it as {npy: PATH}", "\x93NUMPY"},
    {kZip, "a zip archive", "unpack it, or read it as {npz: PATH, key: NAME}",
     "PK\3\4"},
    {kIdx, "an IDX file", "read it as {idx: PATH}", "\0\0\x08"sv, 0,
     HasIdxDimensions},
    {kLlmcTokens, "an llm.c token file", kReadTokens, "\x88\xd8\x34\x01"},
    {kLlmcTokens, "an llm.c token file", kReadTokens, "\xa1\xd9\x34\x01"},
    {kTFRecord, "a TFRecord file", "read it with tfrecord", "", 0, IsTFRecord},
    {kTar, "a tar archive", "unpack it, or read it with webdataset", "ustar",
     257},
    {kImage, "a PNG image", kReadImages, "\x89PNG\r\n\x1a\n"},
    {kImage, "a JPEG image", kReadImages, "\xff\xd8\xff\xe0"},
    {kImage, "a JPEG image", kReadImages, "\xff\xd8\xff\xe1"},
    {kImage, "a JPEG image", kReadImages, "\xff\xd8\xff\xdb"},
    {kCompressed, "gzip", "decompress it, or give a stream `compression: gzip`",
     "\x1f\x8b\x08", 0, Inflates<Compression::kGzip>},
    {kCompressed, "zlib", "decompress it, or give a stream `compression: zlib`",
     "x", 0, Inflates<Compression::kZlib>},
    {kCompressed, "zstd", kDecompress, "\x28\xb5\x2f\xfd"},
    {kCompressed, "xz", kDecompress, "\xfd\x37\x7a\x58\x5a\0"sv},
    {kCompressed, "lz4", kDecompress, "\x04\x22\x4d\x18"},
    {kCompressed, "bzip2", kDecompress, "1AY&SY", 4},
    {kOther, "a Git LFS pointer", "fetch its data with `git lfs pull`",
     kGitLfsMagic},
    {kOther, "a Parquet file", kConvert, "PAR1"},
    {kOther, "an Arrow file", kConvert, "ARROW1"},
    {kOther, "an Arrow stream", kConvert, "\xff\xff\xff\xff", 0,
     HasArrowSchema},
    {kOther, "an HDF5 file", kConvert, "\x89HDF\r\n\x1a\n"},
    {kOther, "a MATLAB file", kConvert, "MATLAB "},
    {kOther, "a NetCDF file", kConvert, "CDF\1"},
    {kOther, "a NetCDF file", kConvert, "CDF\2"},
    {kOther, "an Avro file", kConvert, "Obj\1"},
    {kOther, "an SQLite database", kConvert, "SQLite format 3"},
    {kOther, "a safetensors file", kConvert, "\0\0\0\0{\""sv, 4},
    {kOther, "a PyTorch pickle", kConvert, "\x80\x02\x8a\x0a\x6c\xfc"},
    {kOther, "a WAV file", kConvert, "WAVEfmt ", 8},
    {kOther, "a FLAC file", kConvert, "fLaC"},
    {kOther, "an Ogg file", kConvert, "OggS"},
    {kOther, "a Megatron index", kReadBin, "MMIDIDX"},
    {kOther, "a fairseq index", kReadBin, "TNTIDX"},
    {kOther, "a LitGPT packed dataset", "its tokens start at byte 24",
     "LITPKDS"},
    {kOther, "a saved state", "restore it with --restore-state", "MFSTATE\n"},
});

// A text may well start with "PAR1".
bool IsJustText(const Signature& signature, std::string_view head) {
  return signature.magic != kGitLfsMagic &&
         std::ranges::all_of(signature.magic, absl::ascii_isprint) &&
         LooksLikeText(head);
}

}  // namespace

const Signature* FindSignature(std::string_view head) {
  head = head.substr(0, kHeadBytes);
  const auto* const found =
      std::ranges::find_if(kSignatures, [head](const Signature& each) {
        return head.substr(std::min(each.offset, head.size()))
                   .starts_with(each.magic) &&
               (each.confirm != nullptr ? each.confirm(head)
                                        : !IsJustText(each, head));
      });
  return found != kSignatures.end() ? found : nullptr;
}

FileFormat FormatOf(std::string_view head) {
  const Signature* const signature = FindSignature(head);
  return signature != nullptr ? signature->format : kUnknown;
}

std::string_view CompressionOf(std::string_view head) {
  return FormatOf(head) == kCompressed ? FindSignature(head)->name : "";
}

bool LooksLikeText(std::string_view head) {
  return std::ranges::none_of(head, [](unsigned char byte) {
    return byte < '\a' || (byte > '\r' && byte < '\x1a');
  });
}

absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted) {
  const Signature* const signature = FindSignature(head);
  if (signature == nullptr) return absl::OkStatus();
  return DataLoss("it is ",
                  signature->format == kCompressed ? "compressed with " : "",
                  signature->name, ", not ", wanted, "; ", signature->advice);
}

absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted,
                               std::string_view argument) {
  absl::Status refusal = RefuseKnownFormat(head, wanted);
  if (refusal.ok()) return refusal;
  return DataLoss(refusal.message(), ". To read it as ", wanted,
                  " all the same, give `", argument, "`, even as 0");
}

}  // namespace mirrorfeed::internal
