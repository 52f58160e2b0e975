// Documents of tokens, in Megatron's corpora or in flat files. Any thread may
// call these. The datasets own their files' mappings, and errors name the file.

#ifndef MIRRORFEED_MEGATRON_H_
#define MIRRORFEED_MEGATRON_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed {

// All of these are for flat files, as TokenWindows reads them.
struct TokenDocumentOptions {
  // The token that parts documents. It stays in them.
  std::optional<int64_t> end_of_text = std::nullopt;
  // Whether it begins each document, and does not end it. By default it does if
  // the first file is llm.c's, or starts with that token.
  std::optional<bool> end_of_text_first = std::nullopt;
  // See TokenOptions.
  std::optional<DType> dtype = std::nullopt;
  std::optional<int64_t> offset = std::nullopt;
  // See RecordOptions.
  std::filesystem::path index_folder = {};
};

// The int32[?] field "tokens", with random access. Without `end_of_text`,
// `files` names Megatron corpora, each by its prefix, its .idx or its .bin. Any
// other lists that were saved with a corpus are further fields.
Dataset TokenDocuments(const Files& files,
                       const TokenDocumentOptions& options = {});

}  // namespace mirrorfeed

#endif  // MIRRORFEED_MEGATRON_H_
