// For stages that need the bytes or the shapes of their elements.

#ifndef MIRRORFEED_RUNTIME_GRAPH_EVALUATE_H_
#define MIRRORFEED_RUNTIME_GRAPH_EVALUATE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {

// Each of these returns the same elements, of which any that fail have become
// FailedElements. An error is a lack of memory, or a request to stop.

// Computes and stores the fields that are `wanted`, and any that come with
// them, so that no function runs twice. Peek finds them in every segment.
absl::StatusOr<Block> Evaluate(const Block& elements,
                               absl::FunctionRef<bool(const FieldSpec&)> wanted,
                               const Workload& workload, RunContext& context);

// The same for all fields.
absl::StatusOr<Block> Materialize(const Block& elements,
                                  const Workload& workload,
                                  RunContext& context);

// The same for those whose shapes depend on the data.
absl::StatusOr<Block> EvaluateShapes(const Block& elements,
                                     const Workload& workload,
                                     RunContext& context);

// Gives the elements layouts whose shapes are known.
absl::StatusOr<Block> ResolveShapes(const Block& elements,
                                    const Workload& workload,
                                    RunContext& context);

// That, and computes the elements whose rows cannot be had one by one.
absl::StatusOr<Block> MakeSplittable(const Block& inputs,
                                     const Workload& workload,
                                     RunContext& context);

// The dimensions of one field of each element in a segment, in which that field
// has been evaluated if it is dynamic.
class FieldDims {
 public:
  FieldDims(const Segment& elements, size_t field)
      : known_(elements.table->layout().spec()[field].shape),
        tensors_(IsDynamic(known_) ? AsDynamicTensors(elements.table->Peek(
                                         field, elements.rows))
                                   : nullptr) {}

  bool are_all_alike() const { return tensors_ == nullptr; }
  Dims operator[](int64_t i) const {
    return tensors_ != nullptr ? tensors_[i].dims() : known_;
  }

 private:
  Dims known_;
  const DynamicTensor* tensors_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_EVALUATE_H_
