// Saving a dataset's documents as a Megatron corpus, so that text is tokenised
// once. Any thread may call it, and the result is a plain value.

#ifndef MIRRORFEED_SAVE_CORPUS_H_
#define MIRRORFEED_SAVE_CORPUS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/workers.h"

namespace mirrorfeed {

struct SaveOptions {
  // Of the tokens in the file: uint16 or int32. By default, the first that
  // holds them all.
  std::optional<DType> dtype = std::nullopt;
  // Without it, a corpus that is there already is an error.
  bool overwrite = false;

  // The caller is one of so many, which share the corpus's folder and need no
  // cluster. They may run at any times.
  int64_t workers = 1;
  int64_t worker_index = 0;
  // kOff says that `data` is this worker's part already.
  AutoShardPolicy auto_shard = AutoShardPolicy::kAuto;
  // Parts are joined only if their pipelines and their `run` are the same. Give
  // another when something changes that a pipeline does not show, such as a
  // callable's code, so that no part of an earlier attempt is taken.
  std::string run = {};

  // As in StrategyOptions and FeedOptions. Neither shows in the corpus.
  int64_t threads = kAuto;
  int64_t memory_budget = kAuto;
  // A request ends the call with Cancelled.
  std::stop_token stop = {};
};

struct SavedCorpus {
  // Whether this worker was the last, and so has put the corpus in its place.
  bool is_complete = false;
  // If so, these are the corpus's, and otherwise this worker's part's.
  int64_t documents = 0;
  int64_t tokens = 0;
  DType dtype = DType::kUInt16;
  // Those whose parts were not there when this one had finished its own.
  std::vector<int64_t> missing_workers = {};
  // In this worker's part.
  Skipped skipped = {};
};

// Writes the first pass of `data` to PREFIX.bin and PREFIX.idx. Each element is
// a document, with the list of integers "tokens". Any other field must be a
// list as long, and goes to PREFIX.NAME.npy, where TokenDocuments finds it.
//
// Whenever it fails or is killed, the prefix has either what it had before or
// the whole new corpus.
absl::StatusOr<SavedCorpus> SaveCorpus(const Dataset& data,
                                       const std::filesystem::path& prefix,
                                       const SaveOptions& options = {});

}  // namespace mirrorfeed

#endif  // MIRRORFEED_SAVE_CORPUS_H_
