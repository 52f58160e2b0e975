#ifndef MIRRORFEED_RUNTIME_SOURCES_TABLE_SOURCE_H_
#define MIRRORFEED_RUNTIME_SOURCES_TABLE_SOURCE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/interface/chunk_store.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Chunks that a table decodes its rows from.
struct ChunkUse {
  ChunkStorePtr store;
  // About how much of it has to stay decoded while rows are read in order.
  int64_t bytes = 0;
};

// The elements of a source that is indexed: the first rows of one table.
struct SourceRows {
  TablePtr table;
  int64_t count = 0;
  bool may_fail = false;
  Workload workload = {};
  std::optional<Provenance> provenance = std::nullopt;
  // Those that `table` holds and reads. Entries may be null.
  std::vector<MappedFileSetPtr> mapped = {};
  // For fingerprints; see Stage.
  std::optional<std::string> signature = std::nullopt;
  std::vector<FoundFile> files = {};
  std::vector<std::shared_ptr<const ArrayDef>> arrays = {};
  // By default `files`, or else those of `arrays`.
  std::vector<FoundFile> sampled_files = {};
  std::string user_given_name = {};
  std::vector<std::string> text_fields = {};
  // By field, those of `arrays` whose rows are windows.
  std::map<std::string, const ArrayDef*> windows = {};
  // See Traits.
  std::string overlapping_field = {};
  // See StorageTraits. By default, a row has the bytes of the table's layout.
  std::optional<int64_t> row_bytes = std::nullopt;
  std::shared_ptr<const std::vector<int64_t>> chunk_ends = nullptr;
  bool reads_whole_files = false;
  bool indexes_lengths = false;
  std::vector<ChunkUse> chunked = {};
  // Its `files` are only named by it.
  bool lists_files = false;
  SourceStage::IndexBuilder index_builder = nullptr;
};

// `name` and `arguments` are the stage's; an error in `rows` is reported as
// its.
StagePtr MakeTableStage(std::string name, std::string arguments,
                        absl::StatusOr<SourceRows> rows);
Dataset TableSource(std::string name, std::string arguments,
                    absl::StatusOr<SourceRows> rows);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SOURCES_TABLE_SOURCE_H_
