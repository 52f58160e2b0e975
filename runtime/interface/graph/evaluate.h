// For stages that need the bytes or the shapes of their elements.

#ifndef MIRRORFEED_RUNTIME_GRAPH_EVALUATE_H_
#define MIRRORFEED_RUNTIME_GRAPH_EVALUATE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {

// Which fields of a table's elements to compute.
using FieldSelector = std::function<bool(const Table&, const FieldSpec&)>;

bool AllFields(const Table& table, const FieldSpec& field);
// Those whose shapes depend on the data.
bool DynamicFields(const Table& table, const FieldSpec& field);
// Those that MakeSplittable needs.
bool FieldsToSplit(const Table& table, const FieldSpec& field);

// The computing and storing of some fields, which workers do in the background.
// Fields that are computed along with those are stored too, so that no function
// runs twice. Destroying it drops the work that has not begun.
class Evaluation {
 public:
  static absl::StatusOr<std::unique_ptr<Evaluation>> Start(
      const Block& elements, const FieldSelector& selector,
      const Workload& workload, RunContext& context,
      Priority priority = Priority::kNormal);
  ~Evaluation();

  Job& job() { return *job_; }

  // Returns the same elements, of which any that fail have become
  // FailedElements. Table::Peek finds the stored fields in every other segment.
  // An error is that of RunContext::CheckStop.
  absl::StatusOr<Block> Finish();

  // After Finish: what has been stored, and any failure that may not be the
  // element's own, such as a lack of memory.
  int64_t bytes() const { return bytes_; }
  const absl::Status& fatal_failure() const { return fatal_failure_; }

 private:
  struct Group;

  explicit Evaluation(RunContext& context);

  RunContext& context_;
  std::vector<Group> groups_;
  const std::shared_ptr<Arena> arena_;
  int64_t bytes_ = 0;
  bool is_shared_ = false;
  absl::Status fatal_failure_;
  std::shared_ptr<Job> job_;
  // Last, since its tasks write to the rest.
  Fill fill_{Fill::OnFailure::kFindAll};
};

// An Evaluation from start to finish.
absl::StatusOr<Block> Evaluate(const Block& elements,
                               const FieldSelector& selector,
                               const Workload& workload, RunContext& context);

// Gives layouts with known shapes to elements whose DynamicFields are stored.
Block ResolveShapes(const Block& evaluated);

// For elements whose FieldsToSplit are stored: makes it possible to take their
// rows one by one.
absl::StatusOr<Block> MakeSplittable(const Block& evaluated,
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
