#ifndef MIRRORFEED_FORMATS_MEGATRON_SAMPLE_TABLE_H_
#define MIRRORFEED_FORMATS_MEGATRON_SAMPLE_TABLE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/megatron/blend_order.h"
#include "formats/src/megatron/documents.h"
#include "formats/src/megatron/sample_order.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

struct MegatronSamples {
  std::shared_ptr<const Documents> documents;
  int64_t length = 0;
  // One for each corpus.
  std::vector<SampleOrder> orders = {};
  // Null if there is just one.
  std::unique_ptr<const BlendOrder> blend = nullptr;
};

// Its rows are the samples, with the fields of Megatron().
absl::StatusOr<TablePtr> MakeSampleTable(MegatronSamples samples);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_SAMPLE_TABLE_H_
