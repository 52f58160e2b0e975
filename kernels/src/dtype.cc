#include "mirrorfeed/dtype.h"

#include <array>
#include <ostream>
#include <string>
#include <vector>

#include "base/interface/errors.h"

namespace mirrorfeed {
namespace {

struct Description {
  std::string_view name;
  int64_t size;
};

// In the order of DType.
constexpr auto kDescriptions = std::to_array<Description>({
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"string", sizeof(std::string_view)},
});

}  // namespace

std::string_view DTypeName(DType dtype) {
  return kDescriptions[static_cast<size_t>(dtype)].name;
}

absl::StatusOr<DType> ParseDType(std::string_view name) {
  std::vector<std::string> names;
  for (const Description& description : kDescriptions) {
    if (description.name == name) return static_cast<DType>(names.size());
    names.emplace_back(description.name);
  }
  return internal::UnknownName("dtype", name, names);
}

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << DTypeName(dtype);
}

int64_t DTypeSize(DType dtype) {
  return kDescriptions[static_cast<size_t>(dtype)].size;
}

}  // namespace mirrorfeed
