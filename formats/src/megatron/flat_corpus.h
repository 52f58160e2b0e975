#ifndef MIRRORFEED_FORMATS_MEGATRON_FLAT_CORPUS_H_
#define MIRRORFEED_FORMATS_MEGATRON_FLAT_CORPUS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/common/index_store.h"
#include "formats/src/megatron/corpus.h"
#include "mirrorfeed/megatron.h"

namespace mirrorfeed::internal {

// Flat files of tokens, cut into documents at each end-of-text token.
struct FlatCorpora {
  // It scans those that have no index yet. Errors name the file.
  static absl::StatusOr<FlatCorpora> Open(const Files& files,
                                          int64_t end_of_text,
                                          const TokenDocumentOptions& options);

  std::vector<Corpus> corpora;
  bool end_of_text_first = false;
  IndexStore indexes;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_FLAT_CORPUS_H_
