#include "tests/runtime/values.h"

#include <algorithm>
#include <numeric>
#include <ostream>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "kernels/interface/convert.h"

namespace mirrorfeed::test {
namespace {

using internal::Convert;

// Long enough that a string's text is on the heap, where sanitizers watch it.
constexpr std::string_view kTextPrefix = "the text that stands for ";

double ValueOf(std::string_view text) {
  if (text.empty()) return 0;
  return std::stod(std::string(text.substr(kTextPrefix.size())));
}

void WriteNumbers(const Array& array, std::byte* out) {
  internal::VisitNumeric(array.spec.dtype, [&]<typename T>(T) {
    auto* next = reinterpret_cast<T*>(out);
    for (const double value : array.values) *next++ = Convert<T>(value);
  });
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& array) {
  return out << array.spec << " = " << absl::StrJoin(array.values, " ");
}

std::string TextOf(double value) {
  return value == 0 ? "" : std::string(kTextPrefix) + std::to_string(value);
}

Array ToArray(const std::string& name, const TensorView& tensor) {
  Array array = {{name, tensor.dtype(), tensor.shape()}};
  array.values.resize(tensor.shape().value_count());
  if (tensor.dtype() == DType::kString) {
    std::ranges::transform(tensor.values<std::string_view>(),
                           array.values.begin(), ValueOf);
  }
  internal::VisitNumeric(tensor.dtype(), [&]<typename T>(T) {
    const std::byte* next = tensor.bytes();
    for (double& value : array.values) {
      value = Convert<double>(internal::Load<T>(next));
      next += sizeof(T);
    }
  });
  return array;
}

Tensor ToTensor(const Array& array) {
  if (array.spec.dtype == DType::kString) {
    std::vector<std::string> texts;
    for (const double value : array.values) texts.push_back(TextOf(value));
    return Tensor::Own(std::move(texts), array.spec.shape);
  }
  const auto fill = [&](const MutableTensorView& out) {
    WriteNumbers(array, out.bytes());
    return absl::OkStatus();
  };
  return Tensor::Create(array.spec.dtype, array.spec.shape, fill).value();
}

void WriteArray(const Array& array, const ElementWriter& out, int64_t index) {
  const MutableTensorView field = out[array.spec.name];
  const int64_t first = index * std::ssize(array.values);
  if (field.dtype() != DType::kString) {
    WriteNumbers(array, field.bytes() + first * DTypeSize(field.dtype()));
    return;
  }
  std::string_view* next = field.data<std::string_view>() + first;
  for (const double value : array.values) *next++ = out.Keep(TextOf(value));
}

MirroredStrategy HostStrategy(int64_t replicas, int64_t threads) {
  return MirroredStrategy::Create(
             {.replicas = replicas, .devices = {"host"}, .threads = threads})
      .value();
}

Ids IdsFrom(int64_t first, int64_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

Ids ReadEpoch(Feed& feed) {
  Ids ids;
  for (const Step& step : feed) {
    for (int index = 0; index < step.replicas(); ++index) {
      const Tensor tensor = step.replica(index).Read("value").value();
      const auto values = tensor.values<int64_t>();
      ids.insert(ids.end(), values.begin(), values.end());
    }
  }
  return ids;
}

Outcome RunEpoch(const Dataset& data, int64_t threads) {
  absl::StatusOr<Feed> feed =
      HostStrategy(1, threads).Distribute(data, {.whole_elements = true});
  if (!feed.ok()) return {.status = feed.status()};
  Ids ids = ReadEpoch(*feed);
  return {std::move(ids), feed->status()};
}

}  // namespace mirrorfeed::test
