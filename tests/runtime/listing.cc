#include "tests/runtime/listing.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

std::string Nested(const Shape& shape, Lines::const_iterator& next) {
  if (shape.empty()) return *next++;
  Lines rows;
  for (int64_t row = 0; row < shape[0]; ++row)
    rows.push_back(Nested(shape.Row(), next));
  return "[" + absl::StrJoin(rows, " ") + "]";
}

std::string Print(const Tensor& tensor) {
  Lines values;
  if (tensor.dtype() == DType::kString) {
    for (const std::string_view text : tensor.values<std::string_view>())
      values.push_back("'" + std::string(text) + "'");
  } else {
    const Array array = ToArray("", tensor);
    for (const double value : array.values)
      values.push_back(absl::StrFormat("%.15g", value));
  }
  auto next = values.cbegin();
  return Nested(tensor.shape(), next);
}

}  // namespace

Listing List(const Dataset& data) {
  absl::StatusOr<Feed> feed =
      HostStrategy(1, 3).Distribute(data, {.whole_elements = true});
  if (!feed.ok()) return {.status = feed.status()};
  Lines lines;
  for (const Step& step : *feed) {
    Lines fields;
    for (const Plan::Route& route : feed->plan().routes)
      fields.push_back(route.field + "=" +
                       Print(step.replica(0).Read(route.field).value()));
    lines.push_back(absl::StrJoin(fields, " "));
  }
  return {lines, feed->status(), feed->skipped()};
}

Lines LinesOf(const Dataset& data) {
  Listing listing = List(data);
  if (!listing.status.ok()) listing.lines.push_back(listing.status.ToString());
  return listing.lines;
}

testing::AssertionResult FailsAfter(const Dataset& data, size_t good,
                                    std::initializer_list<std::string> words) {
  const Listing listing = List(data);
  if (listing.status.ok() || listing.lines.size() != good) {
    return testing::AssertionFailure()
           << listing.lines.size() << " elements, and then " << listing.status;
  }
  return Fails(listing.status, listing.status.code(), words);
}

testing::AssertionResult IsMistake(const Dataset& data,
                                   const std::string& words) {
  return Fails(data.status(), absl::StatusCode::kInvalidArgument, {words});
}

Dataset Texts(Lines texts) {
  const Shape shape = {std::ssize(texts)};
  return FromTensorSlices({{"x", Tensor::Own(std::move(texts), shape)}});
}

}  // namespace mirrorfeed::test
