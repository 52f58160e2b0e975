#ifndef MIRRORFEED_VISION_SRC_FIELD_ROLES_H_
#define MIRRORFEED_VISION_SRC_FIELD_ROLES_H_

#include <cstdint>
#include <map>
#include <string>

#include "mirrorfeed/images.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// What the functions so far have taken a field for.
struct FieldRole {
  // kGray is an image that has been decoded to one channel.
  enum class Kind : uint8_t { kMask, kBoxes, kBoxLabels, kGray };

  Kind kind = Kind::kMask;
  // The field that it has followed. It is the field's own name if it has been
  // moved alone, and empty if it has not been moved.
  std::string image = {};
  BoxFormat box_format = BoxFormat::kXyxy;
};

// Of those fields of `node` that have one. `node` is as the user wrote it.
std::map<std::string, FieldRole> RolesOf(const Node& node);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_FIELD_ROLES_H_
