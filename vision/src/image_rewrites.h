// What the optimiser can do with an image function.

#ifndef MIRRORFEED_VISION_IMAGE_REWRITES_H_
#define MIRRORFEED_VISION_IMAGE_REWRITES_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/interface/rewrites/function_rewrites.h"
#include "vision/src/image_program.h"

namespace mirrorfeed::internal {

class ImageRewrites final : public FunctionRewrites {
 public:
  explicit ImageRewrites(std::shared_ptr<const ImageProgram> program)
      : program_(std::move(program)) {}

  const ImageProgram& program() const { return *program_; }

  absl::StatusOr<NodePtr> FuseWithNext(const NodePtr& node,
                                       RewriteLog& changes) const override;
  absl::StatusOr<std::optional<Replacement>> PeelValueOps(
      MapStep step, const BoundMap& map,
      std::vector<OwnedOp>& ops) const override;
  const DeviceOperatorFactory* device_operator() const override;

 private:
  std::shared_ptr<const ImageProgram> program_;
};

// Null unless it is an image function.
const ImageProgram* ProgramOf(const FunctionDef& function);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_REWRITES_H_
