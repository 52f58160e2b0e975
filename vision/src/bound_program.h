#ifndef MIRRORFEED_VISION_SRC_BOUND_PROGRAM_H_
#define MIRRORFEED_VISION_SRC_BOUND_PROGRAM_H_

#include <memory>

#include "absl/status/statusor.h"
#include "runtime/interface/functions/function_def.h"
#include "vision/src/image_program.h"

namespace mirrorfeed::internal {

// `input` is the image, the random keys, and then the annotations.
absl::StatusOr<Binding> BindProgram(
    const std::shared_ptr<const ImageProgram>& program,
    const ElementSpec& input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_BOUND_PROGRAM_H_
