// Statistics as text.

#include "runtime/src/stats/describe.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/interface/errors.h"
#include "runtime/interface/functions/number.h"

namespace mirrorfeed {
namespace internal {
namespace {

std::string QuotedFieldName(const std::string& name) {
  std::string text = "\"";
  for (const char byte : name) {
    if (byte == '"' || byte == '\\') text += '\\';
    const bool is_control = static_cast<unsigned char>(byte) < ' ';
    text += is_control ? absl::StrFormat("\\x%02x", byte) : std::string{byte};
  }
  return text + '"';
}

std::string NumberOrList(const std::vector<double>& numbers) {
  return numbers.size() == 1 ? NumbersText(numbers)
                             : Concat("[", NumbersText(numbers), "]");
}

// Rounding to float32 would then cost about 1/10,000 of a deviation. _stats.py
// has the same rule.
bool MeanDwarfsDeviation(const FieldStats& stats) {
  constexpr double kMaxRatio = 1024;
  for (size_t i = 0; i < stats.mean.size(); ++i) {
    const double size =
        std::hypot(stats.mean[i],
                   stats.imaginary_mean.empty() ? 0 : stats.imaginary_mean[i]);
    if (stats.deviation[i] > 0 && size > kMaxRatio * stats.deviation[i])
      return true;
  }
  return false;
}

void PrintFieldStats(const FieldStats& stats, std::ostream& out) {
  const bool is_complex = !stats.imaginary_mean.empty();
  out << '\n'
      << stats.field << '\n'
      << absl::StrFormat("  %8s %14s %10s %13s",
                         stats.axis ? Concat("axis ", *stats.axis) : "",
                         "count", "non-finite", "mean")
      << (is_complex ? absl::StrFormat(" %14s", "imaginary mean") : "")
      << absl::StrFormat(" %13s %13s %13s\n", "std", "min", "max");
  for (size_t i = 0; i < stats.count.size(); ++i) {
    out << absl::StrFormat("  %8s %14d %10d %13.6g",
                           stats.axis ? Concat(i) : "all", stats.count[i],
                           stats.non_finite[i], stats.mean[i])
        << (is_complex ? absl::StrFormat(" %14.6g", stats.imaginary_mean[i])
                       : "")
        << absl::StrFormat(" %13.6g %13.6g %13.6g\n", stats.deviation[i],
                           stats.min[i], stats.max[i]);
  }
  if (!stats.normalize.empty()) out << "  - " << stats.normalize << '\n';
}

}  // namespace

std::string NormalizeStageText(const FieldStats& stats, const Dataset& rows) {
  for (const auto* list :
       {&stats.mean, &stats.imaginary_mean, &stats.deviation}) {
    if (!std::ranges::all_of(*list, [](double x) { return std::isfinite(x); }))
      return "";
  }
  std::vector<double> deviation = stats.deviation;
  std::ranges::replace(deviation, 0.0, 1.0);
  const FieldSpec& field = stats.field;
  const int64_t axis = stats.axis.value_or(-1);
  std::string text =
      Concat("map: {fn: normalize, field: ", QuotedFieldName(field.name),
             ", mean: ", NumberOrList(stats.mean));
  if (!stats.imaginary_mean.empty())
    text += ", imaginary_mean: " + NumberOrList(stats.imaginary_mean);
  text += ", std: " + NumberOrList(deviation);
  if (axis != -1) text += Concat(", axis: ", axis);
  // By default it would compute in float32.
  if (field.dtype == DType::kFloat64 || field.dtype == DType::kComplex128 ||
      MeanDwarfsDeviation(stats)) {
    text += Concat(", dtype: ", IsComplex(field.dtype) ? DType::kComplex128
                                                       : DType::kFloat64);
  }
  // It asks for one if small values of bytes look as if they had been divided.
  const Function unscaled =
      fn::Normalize(stats.mean, deviation, {.axis = axis});
  if (!rows.Map(unscaled, {.field = field.name}).status().ok())
    text += ", scale: 1";
  return text + "}";
}

}  // namespace internal

std::ostream& operator<<(std::ostream& out, const Stats& stats) {
  out << "rows: " << stats.rows << '\n';
  for (const FieldStats& field : stats.fields)
    internal::PrintFieldStats(field, out);
  return out;
}

}  // namespace mirrorfeed
