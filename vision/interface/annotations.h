#ifndef MIRRORFEED_VISION_INTERFACE_ANNOTATIONS_H_
#define MIRRORFEED_VISION_INTERFACE_ANNOTATIONS_H_

#include <array>
#include <string>

#include "mirrorfeed/images.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// By BoxFormat.
inline constexpr std::array kBoxFormatNames = {"xyxy", "xywh", "cxcywh"};

// A box's left, top, right and bottom.
inline std::array<double, 4> CornersOf(const std::array<double, 4>& box,
                                       BoxFormat format) {
  if (format == BoxFormat::kXyxy) return box;
  const auto [x, y, width, height] = box;
  if (format == BoxFormat::kXywh) return {x, y, x + width, y + height};
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

// The fields of `node` that have followed `image` when its pixels moved, by
// name.
Annotations AnnotationsSoFar(const Node& node, const std::string& image);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_INTERFACE_ANNOTATIONS_H_
