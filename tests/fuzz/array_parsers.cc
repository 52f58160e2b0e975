#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/src/codecs/byte_codecs.h"
#include "formats/src/npy/npy.h"
#include "formats/src/zarr/zarr_metadata.h"
#include "mirrorfeed/mirrorfeed.h"
#include "tests/fuzz/checks.h"
#include "tests/fuzz/parsers.h"

namespace mirrorfeed::test {
namespace {

// `bytes` are the index.
bool CheckCorpus(std::string_view bytes) {
  static const std::string tokens =
      AsFile(Contents(MIRRORFEED_TEST_DATA, "web.bin")[0], "corpus.bin");
  AsFile(bytes, "corpus.idx");
  const bool has_samples =
      Evaluates(Megatron({{tokens}}, {.length = 5, .samples = 200}));
  const bool has_documents = Evaluates(TokenDocuments(tokens));
  Require(has_samples || !has_documents, "good documents give samples");
  return has_documents;
}

bool CheckArray(const absl::StatusOr<Tensor>& array, std::string_view bytes) {
  Require(array.ok() || !array.status().message().empty(),
          "an error has a cause");
  if (!array.ok()) return false;
  if (array->dtype() == DType::kString) {
    int64_t size = 0;
    for (const std::string_view text : array->values<std::string_view>())
      size += std::ssize(std::string(text));
    Require(size <= std::ssize(bytes), "strings are no longer than their file");
    return true;
  }
  Require(array->byte_size() <= std::ssize(bytes),
          "an array is no larger than its file");
  Require(array->Cast(DType::kFloat32).ok() || array->byte_size() == 0,
          "its values can be read");
  return true;
}

bool CheckZarrMetadata(std::string_view bytes) {
  const auto metadata = internal::ParseZarrMetadata(bytes);
  Require(metadata.ok() || !metadata.status().message().empty(),
          "an error has a cause");
  return metadata.ok();
}

#ifdef MIRRORFEED_HAS_MODULES
// The first byte is the number of codecs, and the next are their kinds.
bool CheckCodecs(std::string_view bytes) {
  using internal::ByteCodec;
  if (bytes.size() < 4) return false;
  std::vector<ByteCodec> codecs;
  for (const uint8_t kind : bytes.substr(1, bytes[0] & 3)) {
    codecs.push_back(
        {static_cast<ByteCodec::Kind>(kind % (ByteCodec::kZstd + 1)),
         /*value_bytes=*/4});
  }
  bytes.remove_prefix(1 + codecs.size());
  // Not from a pool, so that a sanitizer sees any read past it.
  std::vector<char> exact(bytes.begin(), bytes.end());
  internal::Buffer stored(reinterpret_cast<std::byte*>(exact.data()),
                          std::ssize(exact), [](std::byte* /*data*/) {});
  internal::ChunkMemory memory(*internal::MemoryPool::Unlimited());
  constexpr int64_t kSize = 256;
  const auto chunk = UndoCodecs(codecs, std::move(stored), kSize, memory);
  Require(
      chunk.ok() ? chunk->size() >= kSize : absl::IsDataLoss(chunk.status()),
      "a chunk is whole, or is called damaged");
  return chunk.ok();
}

bool CheckShard(std::string_view bytes) {
  static const std::filesystem::path metadata =
      AsFile(Contents(MIRRORFEED_FIXTURES, "seeds/zarr-plain.json")[0],
             "zarr/zarr.json");
  AsFile(bytes, "zarr/c/0/0");
  return Evaluates(
      FromTensorSlices({{"x", ReadZarr(metadata.parent_path()).value()}}));
}
#endif

}  // namespace

std::vector<Parser> ArrayParsers() {
  return {
      {"npy", [] { return BothContents("seeds/*.npy", "*.npy"); },
       [](std::string_view bytes) {
         return CheckArray(
             internal::ParseNpy({std::as_bytes(std::span(bytes))}), bytes);
       }},
      {"idx",
       [] { return Contents(MIRRORFEED_TEST_DATA, {"*32.idx", "images.idx"}); },
       [](std::string_view bytes) {
         return CheckArray(ReadIdx(AsFile(bytes)), bytes);
       }},
      {"tokens",
       [] { return Contents(MIRRORFEED_FIXTURES, {"llmc.bin", "tokens.npy"}); },
       [](std::string_view bytes) {
         return Evaluates(TokenWindows(AsFile(bytes),
                                       {.length = 3, .dtype = DType::kUInt16}));
       }},
      {"megatron", [] { return Contents(MIRRORFEED_TEST_DATA, "web.idx"); },
       CheckCorpus},
      {"flat_documents",
       [] { return Contents(MIRRORFEED_FIXTURES, {"llmc.bin", "tokens.npy"}); },
       [](std::string_view bytes) {
         return Evaluates(TokenDocuments(
             AsFile(bytes), {.end_of_text = 50003, .dtype = DType::kUInt16}));
       }},
      {"zarr_metadata",
       [] {
         return BothContents("seeds/zarr-*",
                             {"v2.zarr/.zarray", "v3.zarr/zarr.json"});
       },
       CheckZarrMetadata},
#ifdef MIRRORFEED_HAS_MODULES
      {"zarr_shard",
       [] { return Contents(MIRRORFEED_FIXTURES, "seeds/shard"); }, CheckShard},
      {"codecs",
       [] {
         Samples samples = Contents(MIRRORFEED_FIXTURES, "seeds/chunk-*");
         samples.emplace_back("\3\0\0\0", 4);  // Shuffled, and empty.
         return samples;
       },
       CheckCodecs},
#endif
  };
}

}  // namespace mirrorfeed::test
