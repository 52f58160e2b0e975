#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/common/stored_array.h"
#include "io/interface/compression.h"
#include "io/interface/file_bytes.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/array_files.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Two zeros, the type, the rank, then a big-endian uint32 for each dimension.
constexpr int64_t kMagicBytes = 4;
constexpr int64_t kLongestIdxHeader = kMagicBytes + int64_t{4} * 255;

constexpr auto kIdxTypeCodes = std::to_array<std::pair<char, DType>>({
    {0x08, DType::kUInt8},
    {0x09, DType::kInt8},
    {0x0B, DType::kInt16},
    {0x0C, DType::kInt32},
    {0x0D, DType::kFloat32},
    {0x0E, DType::kFloat64},
});

absl::StatusOr<StoredArray> ParseHeader(std::string_view text) {
  if (text.starts_with(kGzipMagic)) {
    return DataLoss("is gzipped, so its name must end in .gz");
  }
  const auto cut_short = [&] {
    return DataLoss("cut short at byte ", text.size(), ", within its header");
  };
  if (text.size() < kMagicBytes) return cut_short();
  const auto* const type =
      std::ranges::find(kIdxTypeCodes, text[2], &std::pair<char, DType>::first);
  if (text[0] != 0 || text[1] != 0 || type == kIdxTypeCodes.end()) {
    MF_RETURN_IF_ERROR(RefuseKnownFormat(text, "an IDX file"));
    return DataLoss(
        "is not an IDX file: it must start with two zeros and a type");
  }
  StoredArray array = {
      .dtype = type->second, .offset = kMagicBytes, .big_endian = true};
  for (int rank = static_cast<uint8_t>(text[3]); rank > 0; --rank) {
    if (array.offset + 4 > std::ssize(text)) return cut_short();
    array.shape.push_back(ntohl(Load<uint32_t>(&text[array.offset])));
    array.offset += 4;
  }
  return array;
}

// The header first, so that no more is decompressed than the array needs.
absl::StatusOr<FileBytes> GunzipIdx(std::string_view gzip) {
  const int64_t compressed_size = std::ssize(gzip);
  std::array<char, kLongestIdxHeader> header;
  MF_ASSIGN_OR_RETURN(int64_t size, Gunzip(gzip, header));
  MF_ASSIGN_OR_RETURN(const StoredArray array,
                      ParseHeader(std::string_view(header.data(), size)));
  if (array.end() / kBestDeflateRatio > compressed_size) {
    return DataLoss("cut short: ", compressed_size,
                    " compressed bytes cannot hold its ", array.dtype,
                    array.shape, " array");
  }
  // Asking for a byte more reaches the checksum at the end.
  MF_ASSIGN_OR_RETURN(Buffer buffer, AllocateHost(array.end() + 1));
  MF_ASSIGN_OR_RETURN(
      size, Gunzip(gzip, std::span(buffer.as<char>(), buffer.size())));
  return FileBytes::Own(std::move(buffer)).Slice(0, size);
}

absl::StatusOr<Tensor> ReadIdxFile(const std::filesystem::path& path,
                                   FileBytes file) {
  if (path.extension() == ".gz" && file.text().starts_with(kGzipMagic)) {
    MF_ASSIGN_OR_RETURN(file, GunzipIdx(file.text()));
  }
  MF_ASSIGN_OR_RETURN(const StoredArray array, ParseHeader(file.text()));
  if (array.end() < file.size()) {
    return DataLoss("goes on past byte ", array.end(), ", where its ",
                    array.dtype, array.shape, " array ends");
  }
  return ToTensor(file, array);
}

}  // namespace
}  // namespace internal

absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path,
                               ArrayFileOptions options) {
  return internal::ParseFile(path, options.mmap,
                             [&path](const internal::FileBytes& file) {
                               return internal::ReadIdxFile(path, file);
                             });
}

}  // namespace mirrorfeed
