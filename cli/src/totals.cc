#include "cli/src/totals.h"

#include <array>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace mirrorfeed::cli {
namespace {

int64_t BytesOf(const TensorView& tensor) {
  if (tensor.dtype() != DType::kString) return tensor.byte_size();
  int64_t bytes = 0;
  for (const std::string_view text : tensor.values<std::string_view>()) {
    bytes += std::ssize(text);
  }
  return bytes;
}

std::string WithPrefix(double number) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T"};
  size_t prefix = 0;
  for (; number >= 1000 && prefix + 1 < kPrefixes.size(); ++prefix) {
    number /= 1000;
  }
  return absl::StrFormat("%.1f%s", number, kPrefixes[prefix]);
}

}  // namespace

void Totals::Count(const Step& step, const Plan& plan) {
  ++steps;
  for (int index = 0; index < step.replicas(); ++index) {
    rows += step.replica(index).rows();
    for (int core = 0; core < step.cores_per_replica(); ++core) {
      const Replica padded = step.replica(index, core);
      const Replica real = padded.Slice(0, padded.rows());
      for (const Plan::Route& route : plan.routes) {
        // A field that cannot be sliced counts whole, if this core has it.
        absl::StatusOr<TensorView> tensor = real.Field(route.field);
        if (!tensor.ok()) tensor = padded.Field(route.field);
        if (tensor.ok()) bytes += BytesOf(*tensor);
      }
    }
  }
}

std::string Totals::Rates() const {
  return absl::StrFormat("%s rows/s, %.2f GB/s", WithPrefix(rows_per_second()),
                         bytes_per_second() / 1e9);
}

}  // namespace mirrorfeed::cli
