// The fuzzer's properties, on a few seeded changes to each sample.

#include "tests/fuzz/parsers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace mirrorfeed::test {
namespace {

std::string Mutated(std::string bytes, std::mt19937_64& random) {
  for (uint64_t left = 1 + random() % 3; left > 0 && !bytes.empty(); --left) {
    const size_t at = random() % bytes.size();
    switch (random() % 5) {
      case 0:
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8));
        break;
      case 1:
        bytes[at] = random() % 2 == 0 ? '\0' : '\xff';
        break;
      case 2:
        bytes.resize(at);
        break;
      case 3:
        bytes.erase(at, random() % 16);
        break;
      default:
        bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 600));
    }
  }
  return bytes;
}

class ParserTest : public testing::TestWithParam<Parser> {};

TEST_P(ParserTest, KeepsItsPropertiesOnDamagedSamples) {
  const std::vector<std::string> samples = GetParam().samples();
  EXPECT_GT(std::ranges::count_if(samples, GetParam().check), 0);
  int refused = 0;
  for (int seed = 0; seed < 1500; ++seed) {
    std::mt19937_64 random(seed);
    const std::string bytes = Mutated(samples[seed % samples.size()], random);
    ASSERT_NO_THROW(refused += GetParam().check(bytes) ? 0 : 1)
        << "seed " << seed;
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(, ParserTest, testing::ValuesIn(Parsers()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace mirrorfeed::test
