#include "config/src/numbers.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace mirrorfeed::internal::config {
namespace {

// In lower case, and without the underscores that stand between digits.
std::string PlainNumber(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool separates = text[i] == '_' && i > 0 && i + 1 < text.size() &&
                           absl::ascii_isxdigit(text[i - 1]) &&
                           absl::ascii_isxdigit(text[i + 1]);
    if (!separates) plain += absl::ascii_tolower(text[i]);
  }
  return plain;
}

// "2.5e3" as "2500". Empty if it is not whole, or has too many digits.
std::string WholeDigits(std::string text) {
  constexpr int kMaxShift = 40;
  int shift = 0;
  if (const size_t e = text.find('e'); e != std::string::npos) {
    if (!absl::SimpleAtoi(text.substr(e + 1), &shift) || shift > kMaxShift ||
        shift < -kMaxShift)
      return "";
    text.resize(e);
  }
  if (const size_t point = text.find('.'); point != std::string::npos) {
    text.erase(point, 1);
    shift -= static_cast<int>(text.size() - point);
  }
  if (std::ranges::none_of(text, absl::ascii_isdigit)) return "";
  for (; shift < 0 && text.ends_with('0'); ++shift) text.pop_back();
  return shift < 0 ? "" : text.append(shift, '0');
}

template <typename Integer>
bool ParseInteger(const std::string& text, Integer& out) {
  const bool is_hex = text.starts_with("0x");
  if (!is_hex && !text.starts_with("0o"))
    return absl::SimpleAtoi(WholeDigits(text), &out);
  const char* const last = text.data() + text.size();
  const auto [end, error] =
      std::from_chars(text.data() + 2, last, out, is_hex ? 16 : 8);
  return error == std::errc() && end == last && text[2] != '-';
}

}  // namespace

bool ParseNumber(std::string_view text, int64_t& out) {
  return ParseInteger(PlainNumber(text), out);
}

bool ParseNumber(std::string_view text, uint64_t& out) {
  return ParseInteger(PlainNumber(text), out);
}

bool ParseNumber(std::string_view text, double& out) {
  const std::string plain = PlainNumber(text);
  if (absl::SimpleAtod(
          absl::StrReplaceAll(plain, {{".inf", "inf"}, {".nan", "nan"}}), &out))
    return true;
  uint64_t whole = 0;
  if (!ParseInteger(plain, whole)) return false;
  out = static_cast<double>(whole);
  return true;
}

}  // namespace mirrorfeed::internal::config
