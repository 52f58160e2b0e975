#include <algorithm>
#include <memory>
#include <string>

#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

// References cost too little to be worth a thread in mid-pipeline. Working
// ahead pays where the bytes move, so this only tells the feed how far to.
class PrefetchStage final : public Stage {
 public:
  explicit PrefetchStage(int64_t size) : size_(size) {}

  std::string name() const override { return "Prefetch"; }
  std::string arguments() const override {
    return size_ == kAuto ? "auto" : std::to_string(size_);
  }
  bool is_noop() const override { return size_ == 0; }

  StageId id() const override { return {"Prefetch"}; }
  StageKind kind() const override { return StageKind::kPrefetch; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .is_per_element = true,
            .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (size_ < 0 && size_ != kAuto) {
      return InvalidArgument("buffer_size must be auto or at least 0");
    }
    Properties properties = inputs[0]->properties();
    properties.prefetch = std::max(properties.prefetch, size_);
    properties.prefetches_freely |= size_ == kAuto;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return node.inputs()[0]->MakeCursor(context);
  }

 private:
  int64_t size_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Prefetch(int64_t buffer_size) const {
  return AppendStage(*this,
                     std::make_shared<internal::PrefetchStage>(buffer_size));
}

}  // namespace mirrorfeed
