#ifndef MIRRORFEED_FORMATS_MEGATRON_DOCUMENTS_H_
#define MIRRORFEED_FORMATS_MEGATRON_DOCUMENTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/megatron/corpus.h"
#include "formats/src/megatron/document_lengths.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/list_store.h"

namespace mirrorfeed::internal {

// The documents of several corpora, numbered throughout. Each has the same
// lists, of which the first is its tokens. Immutable. Errors name the file.
class Documents {
 public:
  // There is at least one corpus.
  static absl::StatusOr<std::shared_ptr<const Documents>> Of(
      std::vector<Corpus> corpora);

  int64_t size() const { return starts_.back(); }
  // The number of a corpus's first document, or for the one after the last,
  // size().
  int64_t start_of(size_t corpus) const { return starts_[corpus]; }
  // Its file of tokens, for messages.
  std::string name_of(size_t corpus) const {
    return corpora_[corpus].tokens().file().name();
  }
  const DocumentLengths& lengths() const { return lengths_; }
  // A field for each list.
  const ElementSpec& spec() const { return spec_; }
  // Its files, and the like. `table` and `count` are left to the caller.
  SourceRows RowsWithoutTable() const;

  // As those of ListStore, for one of the lists.
  absl::Status Copy(size_t list, std::span<const ListSlice> slices,
                    std::byte* out, MemoryPool& pool) const;
  void ListReads(size_t list, std::span<const ListSlice> slices,
                 ReadList& reads) const;

  // Such as "a.bin, document 7" or "a.bin, documents 7, 2". The slices are of
  // one corpus, and there is at least one.
  std::string Location(std::span<const ListSlice> slices) const;

  // Offsets are otherwise checked as they are used.
  absl::Status CheckOffsets() const;

 private:
  size_t CorpusOf(int64_t document) const;
  // Its first token in its corpus, or -1 if the index is wrong about that.
  int64_t FirstToken(size_t corpus, int64_t document) const;
  absl::Status WrongOffset(size_t corpus, int64_t document) const;
  void MarkRead(size_t corpus, size_t list) const;

  std::vector<Corpus> corpora_;
  std::vector<int64_t> starts_ = {0};
  DocumentLengths lengths_;
  ElementSpec spec_;
  // For each corpus, its index and then its lists. May be null.
  MappedFileSetPtr mapped_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_DOCUMENTS_H_
