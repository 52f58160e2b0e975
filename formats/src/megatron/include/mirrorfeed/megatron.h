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

// Megatron's --data-path.
struct DataPath {
  // Each corpus's prefix, its .idx or its .bin.
  std::vector<std::filesystem::path> corpora;
  // One for each, or none: several are then blended by their sizes, for one
  // epoch.
  std::vector<double> weights = {};
};

enum class SplitPart : uint8_t { kTrain, kValidation, kTest };

struct MegatronOptions {
  int64_t length = 0;
  // The order of them all depends on it.
  int64_t samples = 0;
  int64_t seed = 0;
  // The shares of the parts, in that order.
  std::vector<double> split = {1, 0, 0};
  SplitPart part = SplitPart::kTrain;
  // See Files.
  bool mmap = true;
};

// The samples of Megatron's GPTDataset or BlendedDataset, with random access.
// The fields are int32[length]: "inputs"; "targets", which is one token later;
// "segments", which numbers the inputs' documents from 1; and "positions",
// which counts from 0 in each. Any other lists of the corpora go with the
// targets.
Dataset Megatron(const DataPath& data_path, const MegatronOptions& options);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_MEGATRON_H_
