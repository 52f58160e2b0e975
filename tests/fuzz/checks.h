#ifndef MIRRORFEED_TESTS_FUZZ_CHECKS_H_
#define MIRRORFEED_TESTS_FUZZ_CHECKS_H_

#include <string>
#include <string_view>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::test {

using Samples = std::vector<std::string>;

// Throws std::logic_error unless it holds.
void Require(bool holds, const char* property);

// Of the files with those names, in that folder.
Samples Contents(const char* folder, const Files& names);
// Of those in both the fixtures and the conformance data.
Samples BothContents(const Files& fixtures, const Files& test_data);

// For the parsers that take a path.
std::string AsFile(std::string_view bytes, const std::string& name = "input");

// Computes the first elements, and reads all their bytes. Returns whether none
// has failed.
bool Evaluates(const Dataset& data);

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_FUZZ_CHECKS_H_
