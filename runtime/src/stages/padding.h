#ifndef MIRRORFEED_RUNTIME_STAGES_PADDING_H_
#define MIRRORFEED_RUNTIME_STAGES_PADDING_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/block.h"
#include "runtime/src/tables/padded_table.h"

namespace mirrorfeed::internal {

// Makes padded batches. Immutable.
class BatchPadder {
 public:
  // Checks the options against the members.
  static absl::StatusOr<BatchPadder> Make(const Properties& input,
                                          PaddedBatchOptions options);

  // For plans, such as ", pad_to_multiple 8"; empty by default.
  static std::string Describe(const PaddedBatchOptions& options);
  static void AddArguments(const PaddedBatchOptions& options, StageId& id);

  // The field that `field` is, or is the length of.
  static std::string OriginOf(const PaddedBatchOptions& options,
                              const std::string& field);

  // The spec of a member once it is padded, with its lengths.
  const ElementSpec& row_spec() const { return row_spec_; }

  const std::shared_ptr<const Padding>& padding() const { return padding_; }

  // Adds its values to Properties::padding.
  void AddPaddingValues(Properties& batches) const;

  // Appends one batch of `count` members from `first` on, whose shapes have
  // been evaluated.
  void AppendBatch(const Block& members, int64_t first, int64_t count,
                   Block& out) const;

 private:
  ElementSpec ShapesToHold(const Block& members) const;

  ElementSpec row_spec_;
  int64_t multiple_ = 1;
  std::shared_ptr<const Padding> padding_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_PADDING_H_
