#ifndef MIRRORFEED_TESTS_RUNTIME_LISTING_H_
#define MIRRORFEED_TESTS_RUNTIME_LISTING_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/mirrorfeed.h"

namespace mirrorfeed::test {

using Lines = std::vector<std::string>;

// An epoch as text, an element to a line, such as: id=3 name='a' list=[[1] [2]]
struct Listing {
  Lines lines;
  absl::Status status;
  Skipped skipped;
};

Listing List(const Dataset& data);

// With its error, if there is one, as a last line.
Lines LinesOf(const Dataset& data);

// Whether the dataset gives `good` elements, and then an error with these
// words.
testing::AssertionResult FailsAfter(const Dataset& data, size_t good,
                                    std::initializer_list<std::string> words);

// Whether building it is a mistake, with these words.
testing::AssertionResult IsMistake(const Dataset& data,
                                   const std::string& words);

inline std::string Fixture(const std::string& name) {
  return MIRRORFEED_FIXTURES "/" + name;
}

// The string field "x".
Dataset Texts(Lines texts);

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_RUNTIME_LISTING_H_
