// Megatron's corpora, and documents in flat files of tokens.

#include "formats/interface/format.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/megatron/corpus.h"
#include "formats/src/megatron/corpus_index.h"
#include "formats/src/megatron/documents.h"
#include "io/interface/byte_stream.h"
#include "mirrorfeed/megatron.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A .bin has no signature, but its index has.
bool IsTokensOfCorpus(const InspectedFile& file) {
  const std::string prefix = CorpusPrefix(file.path);
  return !file.is_folder && prefix != file.path &&
         ReadHead(prefix + ".idx", Compression::kNone, kCorpusMagic.size()) ==
             kCorpusMagic;
}

absl::StatusOr<FileInfo> InspectCorpus(const InspectedFile& file) {
  const std::string prefix = CorpusPrefix(file.path);
  if (prefix == file.path)
    return Annotate(file.path,
                    DataLoss("it is a Megatron index, whose name must end in "
                             ".idx, beside its .bin"));
  MF_ASSIGN_OR_RETURN(std::vector<Corpus> corpora,
                      OpenCorpora({&prefix, 1}, /*mmap=*/true));
  MF_ASSIGN_OR_RETURN(const auto documents, Documents::Of(std::move(corpora)));
  return FileInfo{.rows = documents->size(),
                  .fields = documents->spec(),
                  .damage = documents->CheckOffsets()};
}

StarterItems CorpusStarter(const StarterInput& input) {
  return {Concat("token_documents: ", input.path), kStarterGlobalShuffle};
}

SourceBuilder TokenDocumentsBuilder() {
  using std::optional;
  return {"token_documents",
          "Reads each document of Megatron corpora into the int32 list "
          "`tokens`, with random access. Name a corpus by its prefix, its .idx "
          "or its .bin. With `end_of_text`, it reads flat token files instead "
          "and splits them at that token. The token ends a document, or starts "
          "one if `end_of_text_first` is true.",
          {"files", "end_of_text", "end_of_text_first", "dtype", "offset",
           "index_folder", "mmap"},
          [](const Files& files, optional<int64_t> end_of_text,
             optional<bool> is_first, optional<DType> dtype,
             optional<int64_t> offset,
             const optional<std::filesystem::path>& index_folder,
             optional<bool> mmap) {
            return TokenDocuments(WithMmap(files, mmap),
                                  {end_of_text, is_first, dtype, offset,
                                   index_folder.value_or("")});
          }};
}

absl::StatusOr<SplitPart> PartNamed(const std::string& name) {
  const std::vector<std::string> names = {"train", "validation", "test"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return UnknownName("part", name, names);
  return static_cast<SplitPart>(found - names.begin());
}

SourceBuilder MegatronBuilder() {
  using std::optional;
  return {"megatron",
          "Yields the first `samples` samples of Megatron's GPTDataset or "
          "BlendedDataset, as the int32[length] fields `inputs`, `targets`, "
          "`segments` and `positions`. `data_path` is a prefix, or a list of "
          "weight, prefix, weight, prefix. `split` (default [1, 0, 0]) gives "
          "the shares of train, validation and test, and `part` (default "
          "train) picks one.",
          {"data_path", "length", "samples", "seed", "split", "part", "mmap"},
          [](const DataPath& data_path, int64_t length, int64_t samples,
             int64_t seed, const optional<std::vector<double>>& split,
             const optional<std::string>& part,
             optional<bool> mmap) -> absl::StatusOr<Dataset> {
            MegatronOptions options = {length, samples, seed};
            options.split = split.value_or(options.split);
            MF_ASSIGN_OR_RETURN(options.part,
                                PartNamed(part.value_or("train")));
            options.mmap = mmap.value_or(true);
            return Megatron(data_path, options);
          }};
}

}  // namespace

Format MegatronFormat() {
  return {.name = "megatron",
          .signatures = {{"a Megatron index", "read it with token_documents",
                          kCorpusMagic}},
          .sources = {TokenDocumentsBuilder(), MegatronBuilder()},
          .guess = IsTokensOfCorpus,
          .inspect = InspectCorpus,
          .starter = CorpusStarter};
}

}  // namespace mirrorfeed::internal
