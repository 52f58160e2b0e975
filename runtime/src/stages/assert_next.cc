#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The optimiser does the checking.
class AssertNextStage final : public Stage {
 public:
  explicit AssertNextStage(std::vector<std::string> names)
      : names_(std::move(names)) {}

  std::string name() const override { return "AssertNext"; }
  std::string arguments() const override { return absl::StrJoin(names_, ", "); }
  StageId id() const override {
    StageId id = {"AssertNext"};
    for (const std::string& name : names_)
      id.arguments.emplace_back("stages", name);
    return id;
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .is_per_element = true,
            .evaluates = Evaluates::kNothing,
            .expects = names_};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    return inputs[0]->properties();
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return node.inputs()[0]->MakeCursor(context);
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::AssertNext(std::vector<std::string> names) const {
  return AppendStage(
      *this, std::make_shared<internal::AssertNextStage>(std::move(names)));
}

}  // namespace mirrorfeed
