#include "formats/src/arrow/decimal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace mirrorfeed::internal {

double DecimalToDouble(std::span<const std::byte> integer, int64_t scale) {
  const bool is_negative = integer.back() >= std::byte{0x80};
  std::array<uint32_t, 8> words;
  words.fill(is_negative ? ~0U : 0);
  std::memcpy(words.data(), integer.data(), integer.size());
  for (bool carries = true; uint32_t& word : words) {
    if (!is_negative) break;
    word = ~word + (carries ? 1 : 0);
    carries &= word == 0;
  }
  const auto is_zero = [](uint32_t word) { return word == 0; };
  double value = 0;
  // If a double holds both numbers exactly, one division rounds rightly.
  if (scale >= 0 && scale <= 22 && words[1] < 1U << 21 &&
      std::all_of(words.begin() + 2, words.end(), is_zero)) {
    double power = 1;
    for (int64_t i = 0; i < scale; ++i) power *= 10;
    value = (words[1] * 0x1p32 + words[0]) / power;
  } else {
    constexpr uint64_t kNineDigits = 1'000'000'000;
    std::string text = absl::StrFormat("e%d", -scale);
    do {
      uint64_t rest = 0;
      for (auto word = words.rbegin(); word != words.rend(); ++word) {
        rest = rest << 32 | *word;
        *word = static_cast<uint32_t>(rest / kNineDigits);
        rest %= kNineDigits;
      }
      text.insert(0, absl::StrFormat("%09d", rest));
    } while (!std::ranges::all_of(words, is_zero));
    if (!absl::SimpleAtod(text, &value)) return NAN;
  }
  return is_negative ? -value : value;
}

}  // namespace mirrorfeed::internal
