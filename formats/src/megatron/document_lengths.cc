#include "formats/src/megatron/document_lengths.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <thread>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/megatron/corpus_index.h"
#include "io/interface/for_each_file.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Returns their sum, or -1 unless all are from 0 to less than `limit`.
int64_t NarrowLengths(const int32_t* lengths, int64_t count, uint32_t limit,
                      uint16_t* __restrict out) {
  int64_t result = 0;
  RunVectorized([=, &result] {
    uint32_t sum = 0;
    uint32_t most = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto length = static_cast<uint32_t>(lengths[i]);
      out[i] = static_cast<uint16_t>(length);
      sum += length;
      most = std::max(most, length);
    }
    result = most < limit ? int64_t{sum} : -1;
  });
  return result;
}

absl::Status CheckTotal(const Corpus& corpus, int64_t tokens) {
  const ItemFile& file = corpus.tokens();
  const int64_t bytes = SaturatingMultiply(tokens, file.width());
  const int64_t size =
      corpus.index != nullptr ? file.file().size() : file.size() * file.width();
  if (bytes == size) return absl::OkStatus();
  return DataLoss(file.file().name(), ": it is ",
                  size < bytes ? "too short" : "too long", " for its index ",
                  corpus.index_file().name(), ": it has ", size,
                  " bytes, and the index's ", tokens, " tokens of ",
                  file.dtype(), " take ", bytes);
}

// Reading a document compares only neighbouring offsets, which would pass a
// long run of shifted ones, as after a writer's overflow.
absl::Status CheckOffset(const Corpus& corpus, int64_t document,
                         int64_t tokens_before) {
  const auto offset = Load<int64_t>(&corpus.offsets.bytes[8 * document]);
  if (offset == SaturatingMultiply(tokens_before, corpus.tokens().width()))
    return absl::OkStatus();
  return DataLoss(corpus.index_file().name(), ": the offsets of document ",
                  document, " do not follow from the lengths before it");
}

}  // namespace

absl::StatusOr<DocumentLengths> DocumentLengths::Of(
    std::span<const Corpus> corpora) {
  constexpr int64_t kPieceDocuments = int64_t{1} << 18;
  std::vector<Piece> pieces;
  int64_t documents = 0;
  bool is_remote = false;
  for (size_t i = 0; i < corpora.size(); ++i) {
    const int64_t count = corpora[i].documents;
    for (int64_t first = 0; first < count; first += kPieceDocuments) {
      pieces.push_back({i, first, documents + first,
                        std::min(kPieceDocuments, count - first)});
    }
    documents += count;
    is_remote |= !corpora[i].index_file().is_addressable();
  }
  DocumentLengths lengths;
  MF_ASSIGN_OR_RETURN(lengths.short_, AllocateHost(2 * documents));
  constexpr int64_t kMaxThreads = 16;
  const auto threads = static_cast<int>(
      is_remote ? kRequestsInFlight
                : std::min<int64_t>({documents / kPieceDocuments / 4 + 1,
                                     std::thread::hardware_concurrency(),
                                     kMaxThreads}));
  MF_RETURN_IF_ERROR(ForEachFile(std::ssize(pieces), threads, [&](int64_t i) {
    const Corpus& corpus = corpora[pieces[i].corpus];
    return Annotate(corpus.index_file().name(),
                    corpus.index != nullptr
                        ? lengths.AddIndexed(*corpus.index, pieces[i])
                        : lengths.AddFlat(corpus, pieces[i]));
  }));
  std::vector<int64_t> tokens(corpora.size());
  absl::Status offsets;
  for (const Piece& piece : pieces) {
    offsets.Update(
        CheckOffset(corpora[piece.corpus], piece.first, tokens[piece.corpus]));
    tokens[piece.corpus] = SaturatingAdd(tokens[piece.corpus], piece.tokens);
    std::ranges::copy(piece.long_ones, std::back_inserter(lengths.long_));
  }
  for (size_t i = 0; i < corpora.size(); ++i)
    MF_RETURN_IF_ERROR(CheckTotal(corpora[i], tokens[i]));
  MF_RETURN_IF_ERROR(offsets);
  return lengths;
}

// They are not taken from its mapping, whose pages the process would then keep.
absl::Status DocumentLengths::AddIndexed(const DataFile& index, Piece& piece) {
  std::vector<int32_t> stored(piece.count);
  MF_RETURN_IF_ERROR(ReadVersion(
      index.found(), CorpusIndex::kLengthsAt + 4 * piece.first,
      std::span(reinterpret_cast<char*>(stored.data()), 4 * stored.size())));
  constexpr int64_t kBlock = 256;
  for (int64_t start = 0; start < piece.count; start += kBlock) {
    const int64_t end = std::min(start + kBlock, piece.count);
    const int64_t sum =
        NarrowLengths(&stored[start], end - start, kLong,
                      short_.as<uint16_t>() + piece.number + start);
    piece.tokens += std::max<int64_t>(sum, 0);
    for (int64_t i = start; sum < 0 && i < end; ++i)
      MF_RETURN_IF_ERROR(Add(i, stored[i], piece));
  }
  return absl::OkStatus();
}

absl::Status DocumentLengths::AddFlat(const Corpus& corpus, Piece& piece) {
  const auto token_at = [&](int64_t i) {
    return Load<int64_t>(&corpus.offsets.bytes[8 * (piece.first + i)]) /
           corpus.tokens().width();
  };
  for (int64_t i = 0; i < piece.count; ++i)
    MF_RETURN_IF_ERROR(Add(i, token_at(i + 1) - token_at(i), piece));
  return absl::OkStatus();
}

absl::Status DocumentLengths::Add(int64_t place, int64_t length, Piece& piece) {
  if (length < 0)
    return DataLoss("document ", piece.first + place, " has the length ",
                    length);
  const int64_t document = piece.number + place;
  short_.as<uint16_t>()[document] =
      static_cast<uint16_t>(std::min<int64_t>(length, kLong));
  if (length >= kLong) piece.long_ones.push_back({document, length});
  piece.tokens = SaturatingAdd(piece.tokens, length);
  return absl::OkStatus();
}

void DocumentLengths::Get(const RowOrder& documents, int64_t* lengths) const {
  const uint16_t* const table = short_.as<uint16_t>();
  // Their numbers are then still in the first cache when they are looked up.
  constexpr int64_t kBlock = 1024;
  for (int64_t first = 0; first < documents.count; first += kBlock) {
    const int64_t count = std::min(kBlock, documents.count - first);
    int64_t* const out = lengths + first;
    documents.Slice(first, count).Expand(out);
    // The loads are independent, and overlap better without a prefetch.
    for (int64_t i = 0; i < count; ++i) {
      const uint16_t length = table[out[i]];
      out[i] = length != kLong ? length : LongLength(out[i]);
    }
  }
}

int64_t DocumentLengths::LongLength(int64_t document) const {
  return std::ranges::lower_bound(long_, document, {}, &Long::document)->length;
}

}  // namespace mirrorfeed::internal
