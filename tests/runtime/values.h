// Elements as plain values that tests can compare and print, and the ways to
// get them out of a dataset.

#ifndef MIRRORFEED_TESTS_RUNTIME_VALUES_H_
#define MIRRORFEED_TESTS_RUNTIME_VALUES_H_

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::test {

// One field. A double stands for a value of any dtype: for the real part of a
// complex number, and for the string that TextOf gives.
struct Array {
  FieldSpec spec;
  std::vector<double> values;

  bool operator==(const Array&) const = default;
};
using Arrays = std::vector<Array>;

std::ostream& operator<<(std::ostream& out, const Array& array);

// Empty for 0, as a padded string is.
std::string TextOf(double value);

Array ToArray(const std::string& name, const TensorView& tensor);
Tensor ToTensor(const Array& array);
// Writes the array as the `index`-th of those stacked in its field of `out`.
void WriteArray(const Array& array, const ElementWriter& out,
                int64_t index = 0);

MirroredStrategy HostStrategy(int64_t replicas, int64_t threads);

using Ids = std::vector<int64_t>;

Ids IdsFrom(int64_t first, int64_t count);

// All the values of the int64 field "value" in the rest of the feed's epoch.
Ids ReadEpoch(Feed& feed);

// What an epoch delivers, and how it ends.
struct Outcome {
  Ids ids;
  absl::Status status;
};
// Takes elements whole, so they need not be batches.
Outcome RunEpoch(const Dataset& data, int64_t threads = 2);

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_RUNTIME_VALUES_H_
