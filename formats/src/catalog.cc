#include <vector>

#include "formats/interface/format.h"

namespace mirrorfeed::internal {

#define MF_FORMAT(function) Format function();
#include "formats/src/catalog.inc"
#undef MF_FORMAT

const std::vector<Format>& FileFormats() {
  static const auto& formats = *new std::vector<Format>{
#define MF_FORMAT(function) function(),
#include "formats/src/catalog.inc"
#undef MF_FORMAT
  };
  return formats;
}

}  // namespace mirrorfeed::internal
