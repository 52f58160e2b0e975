#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_MEASURED_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_MEASURED_H_

#include <cstdint>
#include <vector>

#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// The elements of one read, and their lengths.
struct Measured {
  int64_t LengthOf(int64_t element) const {
    return starts[element + 1] - starts[element];
  }

  Block elements;
  // The sum of the lengths before each element, and after the last.
  std::vector<int64_t> starts = {};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_MEASURED_H_
