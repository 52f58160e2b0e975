// How masks and boxes show in a plan, and the checks that keep them from going
// wrong in silence.

#ifndef MIRRORFEED_VISION_SRC_ANNOTATIONS_H_
#define MIRRORFEED_VISION_SRC_ANNOTATIONS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/graph/node.h"
#include "vision/src/image_step.h"

namespace mirrorfeed::internal {

inline std::vector<std::string> LabelsOf(const Annotations& annotations) {
  return annotations.box_labels.value_or(std::vector<std::string>());
}

// For a function's name, and for its constants. Both are empty by default.
std::string AnnotationsText(const Annotations& annotations);
std::string AnnotationConstants(const Annotations& annotations);

// Refuses a step on field `image` of `input` that would part masks, boxes or
// labels from it, or would interpolate classes.
absl::Status CheckAnnotationsFollow(const ImageStep& step, const Node& input,
                                    const std::string& image);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_ANNOTATIONS_H_
