#include "base/interface/units.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace mirrorfeed::internal {

std::optional<int64_t> ParseBytes(std::string_view text) {
  static constexpr std::pair<std::string_view, double> kUnits[] = {
      {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
      {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},
      {"B", 1},        {"", 1}};
  const auto& [unit, scale] = *std::ranges::find_if(
      kUnits, [&](const auto& unit) { return text.ends_with(unit.first); });
  double count = 0;
  if (absl::SimpleAtod({text.data(), text.size() - unit.size()}, &count) &&
      count >= 0 && count * scale < 0x1p63) {
    return static_cast<int64_t>(count * scale);
  }
  return std::nullopt;
}

std::string FormatBytes(int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return absl::StrFormat("%d bytes", bytes);
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024; size /= 1024) ++unit;
  return absl::StrFormat("%.1f %s", size, kUnits[unit]);
}

std::optional<std::chrono::nanoseconds> ParseTime(std::string_view text) {
  absl::Duration time;
  if (!absl::ParseDuration({text.data(), text.size()}, &time) ||
      time <= absl::ZeroDuration())
    return std::nullopt;
  return absl::ToChronoNanoseconds(time);
}

std::string FormatTime(std::chrono::nanoseconds time) {
  return absl::FormatDuration(absl::FromChrono(time));
}

}  // namespace mirrorfeed::internal
