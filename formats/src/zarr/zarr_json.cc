#include "formats/src/zarr/zarr_json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <system_error>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/common/stored_array.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

struct ZarrType {
  DType dtype;
  std::string_view name;
};

constexpr auto kZarrV3Types = std::to_array<ZarrType>({
    {DType::kBool, "bool"},
    {DType::kInt8, "int8"},
    {DType::kInt16, "int16"},
    {DType::kInt32, "int32"},
    {DType::kInt64, "int64"},
    {DType::kUInt8, "uint8"},
    {DType::kUInt16, "uint16"},
    {DType::kUInt32, "uint32"},
    {DType::kUInt64, "uint64"},
    {DType::kFloat16, "float16"},
    {DType::kBFloat16, "bfloat16"},
    {DType::kFloat32, "float32"},
    {DType::kFloat64, "float64"},
    {DType::kComplex64, "complex64"},
    {DType::kComplex128, "complex128"},
});

std::string ZarrTextOf(const ZarrJson& value) {
  return value.is_string()
             ? Concat("'", Printable(value.get<std::string>()), "'")
             : Printable(value.dump());
}

std::string ZarrBytesOf(uint64_t bits, DType dtype) {
  return {reinterpret_cast<const char*>(&bits),
          static_cast<size_t>(DTypeSize(dtype))};
}

std::optional<std::string> ZarrIntegerFill(const ZarrJson& value, DType dtype) {
  if (value.is_boolean()) return ZarrBytesOf(value.get<bool>() ? 1 : 0, dtype);
  __int128 number = 0;
  if (value.is_number_unsigned()) {
    number = value.get<uint64_t>();
  } else if (value.is_number_integer()) {
    number = value.get<int64_t>();
  } else if (value.is_number() && std::abs(value.get<double>()) <= 0x1p64 &&
             std::trunc(value.get<double>()) == value.get<double>()) {
    number = static_cast<__int128>(value.get<double>());
  } else {
    return std::nullopt;
  }
  const __int128 count = static_cast<__int128>(1)
                         << (dtype == DType::kBool ? 1 : 8 * DTypeSize(dtype));
  const __int128 lowest = IsSignedInteger(dtype) ? -count / 2 : 0;
  if (number < lowest || number >= lowest + count) return std::nullopt;
  return ZarrBytesOf(static_cast<uint64_t>(number), dtype);
}

std::optional<std::string> ZarrFloatFill(const ZarrJson& value, DType dtype) {
  double number = std::numeric_limits<double>::infinity();
  if (value.is_number()) {
    number = value.get<double>();
  } else if (value == "NaN") {
    number = std::numeric_limits<double>::quiet_NaN();
  } else if (value == "-Infinity") {
    number = -number;
  } else if (value != "Infinity") {
    // Its bits, such as "0x7fc00000".
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    if (!text.starts_with("0x") || std::ssize(text) != 2 + 2 * DTypeSize(dtype))
      return std::nullopt;
    uint64_t bits = 0;
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data() + 2, end, bits, 16).ptr != end)
      return std::nullopt;
    return ZarrBytesOf(bits, dtype);
  }
  const absl::StatusOr<Tensor> rounded =
      Tensor::Own(std::vector{number}, {}).Cast(dtype);
  if (!rounded.ok()) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(rounded->bytes()),
                     DTypeSize(dtype));
}

std::optional<std::string> ZarrComplexFill(const ZarrJson& value, DType dtype) {
  const DType part =
      dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  const bool is_pair = value.is_array() && value.size() == 2;
  const auto real = ZarrFloatFill(is_pair ? value[0] : value, part);
  const auto imaginary = ZarrFloatFill(is_pair ? value[1] : ZarrJson(0), part);
  if (!real || !imaginary) return std::nullopt;
  return *real + *imaginary;
}

}  // namespace

absl::StatusOr<ZarrJson> ParseZarrJson(std::string_view text) {
  // The library copies and prints by recursion.
  constexpr int kMaxDepth = 256;
  std::string strict;
  bool is_in_string = false;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (is_in_string && next == '\\') {
      strict += text.substr(at++, 2);
      continue;
    }
    if (next == '"') is_in_string = !is_in_string;
    std::string_view word;
    if (!is_in_string) {
      if (next == ']' || next == '}') --depth;
      if ((next == '[' || next == '{') && ++depth > kMaxDepth)
        return DataLoss("its JSON has more than ", kMaxDepth, " levels");
      for (const std::string_view each : {"NaN", "Infinity", "-Infinity"}) {
        if (text.substr(at).starts_with(each)) word = each;
      }
    }
    if (word.empty()) {
      strict += next;
    } else {
      strict += Concat('"', word, '"');
      at += word.size() - 1;
    }
  }
  return ZarrJson::parse(strict);
}

absl::Status RefuseZarrFeature(std::string_view kind, const ZarrJson& value) {
  return absl::UnimplementedError(
      Concat("its ", kind, " ", ZarrTextOf(value), " cannot be read"));
}

absl::StatusOr<Shape> ZarrShapeOf(const ZarrJson& object, const char* name) {
  const ZarrJson& list = object.at(name);
  const auto is_size = [](const ZarrJson& item) {
    return item.is_number_unsigned() &&
           item.get<uint64_t>() <= std::numeric_limits<int64_t>::max();
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
    return DataLoss("its ", name, " ", ZarrTextOf(list),
                    " is not a list of whole numbers");
  }
  return Shape(list.get<std::vector<int64_t>>());
}

absl::StatusOr<DType> ZarrV2DTypeOf(const ZarrJson& type) {
  const std::string text = type.is_string() ? type.get<std::string>() : "";
  const std::optional<DType> dtype =
      text.empty() ? std::nullopt : DTypeOfNumpyCode(text.substr(1));
  if (dtype && (text[0] == '<' || text[0] == '>' ||
                (text[0] == '|' && DTypeSize(*dtype) == 1)))
    return *dtype;
  return RefuseZarrFeature("dtype", type);
}

absl::StatusOr<DType> ZarrV3DTypeOf(const ZarrJson& type) {
  const ZarrJson& name = type.is_object() ? type.at("name") : type;
  for (const ZarrType& known : kZarrV3Types) {
    if (name.get<std::string>() == known.name) return known.dtype;
  }
  return RefuseZarrFeature("data type", name);
}

absl::StatusOr<std::string> ZarrFillValueOf(const ZarrJson& value,
                                            DType dtype) {
  if (value.is_null()) return std::string(DTypeSize(dtype), '\0');
  std::optional<std::string> bytes;
  if (IsInteger(dtype) || dtype == DType::kBool)
    bytes = ZarrIntegerFill(value, dtype);
  if (IsFloat(dtype)) bytes = ZarrFloatFill(value, dtype);
  if (IsComplex(dtype)) bytes = ZarrComplexFill(value, dtype);
  if (bytes) return *bytes;
  return DataLoss("its fill value ", ZarrTextOf(value), " does not fit ",
                  dtype);
}

}  // namespace mirrorfeed::internal
