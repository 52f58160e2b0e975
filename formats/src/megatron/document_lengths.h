#ifndef MIRRORFEED_FORMATS_MEGATRON_DOCUMENT_LENGTHS_H_
#define MIRRORFEED_FORMATS_MEGATRON_DOCUMENT_LENGTHS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "formats/src/megatron/corpus.h"
#include "kernels/interface/row_order.h"

namespace mirrorfeed::internal {

// The lengths of the documents of several corpora, numbered throughout. Orders
// are worked out from them, so they are checked once and copied: a file that
// changes cannot then mislead a cursor. At two bytes each, they stay in the
// CPU's caches longer than the index would. Immutable.
class DocumentLengths {
 public:
  // It checks that each corpus's add up to its tokens. Errors name the file.
  static absl::StatusOr<DocumentLengths> Of(std::span<const Corpus> corpora);

  int64_t operator[](int64_t document) const {
    const uint16_t length = short_.as<uint16_t>()[document];
    return length != kLong ? length : LongLength(document);
  }
  void Get(const RowOrder& documents, int64_t* lengths) const;
  void Prefetch(int64_t document) const {
    __builtin_prefetch(short_.as<uint16_t>() + document);
  }

 private:
  // Stands for any length from itself on.
  static constexpr uint16_t kLong = 0xFFFF;

  struct Long {
    int64_t document;
    int64_t length;
  };

  // Some documents of one corpus, and what has been found of them.
  struct Piece {
    size_t corpus = 0;
    // The first one's number in the corpus, and throughout.
    int64_t first = 0;
    int64_t number = 0;
    int64_t count = 0;
    int64_t tokens = 0;
    std::vector<Long> long_ones = {};
  };

  // Their errors do not name the file. `place` is within the piece.
  absl::Status AddIndexed(const DataFile& index, Piece& piece);
  absl::Status AddFlat(const Corpus& corpus, Piece& piece);
  absl::Status Add(int64_t place, int64_t length, Piece& piece);
  int64_t LongLength(int64_t document) const;

  Buffer short_;
  // In order.
  std::vector<Long> long_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_DOCUMENT_LENGTHS_H_
