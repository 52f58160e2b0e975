#include "formats/src/megatron/document_lengths.h"

#include <algorithm>
#include <cstddef>
#include <thread>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "io/interface/for_each_file.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

int64_t StoredLength(const Corpus& corpus, int64_t document) {
  if (corpus.index != nullptr)
    return Load<int32_t>(&corpus.lengths.bytes[4 * document]);
  const std::byte* const offset = &corpus.offsets.bytes[8 * document];
  return (Load<int64_t>(offset + 8) - Load<int64_t>(offset)) /
         corpus.tokens().width();
}

// Returns their sum, or -1 unless all are from 0 to less than `limit`.
int64_t NarrowLengths(const std::byte* lengths, int64_t count, uint32_t limit,
                      uint16_t* __restrict out) {
  int64_t result = 0;
  RunVectorized([=, &result] {
    uint32_t sum = 0;
    uint32_t most = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto length = Load<uint32_t>(lengths + 4 * i);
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

}  // namespace

absl::StatusOr<DocumentLengths> DocumentLengths::Of(
    std::span<const Corpus> corpora) {
  std::vector<int64_t> starts = {0};
  for (const Corpus& corpus : corpora)
    starts.push_back(starts.back() + corpus.documents);
  DocumentLengths lengths;
  MF_ASSIGN_OR_RETURN(lengths.short_, AllocateHost(2 * starts.back()));
  std::vector<std::vector<Long>> long_ones(corpora.size());
  constexpr int64_t kDocumentsForAThread = int64_t{1} << 20;
  const auto threads = static_cast<int>(
      std::min<int64_t>(starts.back() / kDocumentsForAThread + 1,
                        std::thread::hardware_concurrency()));
  MF_RETURN_IF_ERROR(ForEachFile(std::ssize(corpora), threads, [&](int64_t i) {
    const absl::Status status =
        lengths.Add(corpora[i], starts[i], long_ones[i]);
    const DataFile& index = corpora[i].index_file();
    MF_RETURN_IF_ERROR(Annotate(index.name(), index.bytes().CheckUnchanged()));
    return status;
  }));
  for (const std::vector<Long>& some : long_ones)
    lengths.long_.insert(lengths.long_.end(), some.begin(), some.end());
  return lengths;
}

absl::Status DocumentLengths::Add(const Corpus& corpus, int64_t first,
                                  std::vector<Long>& long_ones) {
  uint16_t* const out = short_.as<uint16_t>() + first;
  int64_t total = 0;
  constexpr int64_t kBlock = 256;
  for (int64_t start = 0; start < corpus.documents; start += kBlock) {
    const int64_t end = std::min(start + kBlock, corpus.documents);
    const int64_t sum = corpus.index == nullptr
                            ? -1
                            : NarrowLengths(&corpus.lengths.bytes[4 * start],
                                            end - start, kLong, out + start);
    total = SaturatingAdd(total, std::max<int64_t>(sum, 0));
    for (int64_t i = start; sum < 0 && i < end; ++i) {
      const int64_t length = StoredLength(corpus, i);
      if (length < 0)
        return DataLoss(corpus.index_file().name(), ": document ", i,
                        " has the length ", length);
      out[i] = static_cast<uint16_t>(std::min<int64_t>(length, kLong));
      if (length >= kLong) long_ones.push_back({first + i, length});
      total = SaturatingAdd(total, length);
    }
  }
  return CheckTotal(corpus, total);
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
