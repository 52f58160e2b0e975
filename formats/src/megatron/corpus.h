// Opening the files that documents lie in. Errors name the file.

#ifndef MIRRORFEED_FORMATS_MEGATRON_CORPUS_H_
#define MIRRORFEED_FORMATS_MEGATRON_CORPUS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/megatron/item_file.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::internal {

// Documents that follow one another in a file of tokens.
struct Corpus {
  const ItemFile& tokens() const { return lists[0]; }
  // The file that is at fault if the offsets or the lengths are wrong.
  const DataFile& index_file() const {
    return index != nullptr ? *index : tokens().file();
  }

  // The tokens, and then any other lists, with an item for each token.
  std::vector<ItemFile> lists;
  std::vector<std::string> names;
  int64_t documents = 0;
  // An int64 for each document: its first byte among the tokens. Not aligned.
  FileBytes offsets;
  // Null for a flat file, which has one more of `offsets`.
  DataFilePtr index;
};

// The prefixes of the Megatron corpora that `files` names.
absl::StatusOr<std::vector<std::string>> FindCorpora(const Files& files);

// `path`, without any .idx or .bin at its end.
std::string CorpusPrefix(const std::string& path);

// It checks headers and sizes. Documents checks the tables.
absl::StatusOr<std::vector<Corpus>> OpenCorpora(
    std::span<const std::string> prefixes, bool mmap);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_CORPUS_H_
