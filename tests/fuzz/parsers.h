// Each parser with its properties, for the fuzzer and the seeded test alike.

#ifndef MIRRORFEED_TESTS_FUZZ_PARSERS_H_
#define MIRRORFEED_TESTS_FUZZ_PARSERS_H_

#include <string>
#include <string_view>
#include <vector>

namespace mirrorfeed::test {

struct Parser {
  std::string name;
  // Files to start from, most of them valid.
  std::vector<std::string> (*samples)();
  // Returns whether `bytes` were read with no error. Throws std::logic_error if
  // something that must hold of any bytes does not.
  bool (*check)(std::string_view bytes);
};

const std::vector<Parser>& Parsers();

// Parts of that list.
std::vector<Parser> RecordParsers();
std::vector<Parser> ArrayParsers();
std::vector<Parser> MediaParsers();

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_FUZZ_PARSERS_H_
