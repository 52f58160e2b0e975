// For comparing rows whose order does not matter.

#ifndef MIRRORFEED_TESTS_SUPPORT_SORTED_H_
#define MIRRORFEED_TESTS_SUPPORT_SORTED_H_

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mirrorfeed::test {

inline std::vector<int64_t> Sorted(std::vector<int64_t> ids) {
  std::ranges::sort(ids);
  return ids;
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_SUPPORT_SORTED_H_
