#include "formats/src/tfrecord/example_stencil.h"

#include <algorithm>
#include <cstring>
#include <protozero/varint.hpp>

#include "formats/src/tfrecord/example.h"
#include "kernels/interface/numeric.h"

namespace mirrorfeed::internal {
namespace {

// The bytes of a message's field, if it has just that one.
std::optional<std::string_view> OnlyFieldOf(std::string_view message,
                                            std::optional<uint32_t> tag) {
  protozero::pbf_reader reader(message.data(), message.size());
  if (!reader.next() || reader.tag() != tag.value_or(reader.tag()) ||
      !reader.has_wire_type(protozero::pbf_wire_type::length_delimited)) {
    return std::nullopt;
  }
  const std::string_view bytes = BytesOfField(reader);
  return reader.next() ? std::nullopt : std::optional(bytes);
}

bool ReadVarints(std::string_view packed, int64_t count, int64_t* out) {
  const char* next = packed.data();
  const char* const end = next + packed.size();
  for (int64_t i = 0; i < count; ++i) {
    if (next == end) return false;
    out[i] = static_cast<int64_t>(protozero::decode_varint(&next, end));
  }
  return next == end;
}

}  // namespace

std::optional<ExampleStencil> ExampleStencil::Of(
    std::string_view example, std::span<const Wanted> wanted) {
  if (example.size() < sizeof(uint64_t)) return std::nullopt;
  ExampleStencil stencil;
  stencil.size_ = example.size();
  for (const auto& [feature, dtype, count] : wanted) {
    if (DTypeOfFeature(feature) != dtype) return std::nullopt;
    const auto list = OnlyFieldOf(feature, std::nullopt);
    const auto values = list ? OnlyFieldOf(*list, 1) : std::nullopt;
    if (!values) return std::nullopt;
    stencil.holes_.push_back(
        {static_cast<size_t>(values->data() - example.data()), values->size(),
         dtype, count});
  }
  // Nothing within the other features is looked at, so they are holes too.
  size_t done = 0;
  ForEachFeature(
      example, [&](std::string_view /*key*/, std::string_view feature) {
        if (feature.empty()) return;
        const size_t start = feature.data() - example.data();
        const size_t i = std::ranges::find(wanted, feature.data(),
                                           [](const Wanted& each) {
                                             return each.feature.data();
                                           }) -
                         wanted.begin();
        stencil.AddWords(example, done,
                         i < wanted.size() ? stencil.holes_[i].offset : start);
        done = start + feature.size();
      });
  stencil.AddWords(example, done, example.size());
  return stencil;
}

void ExampleStencil::AddWords(std::string_view example, size_t start,
                              size_t end) {
  for (; start < end; start += sizeof(uint64_t)) {
    const size_t offset = std::min(start, size_ - sizeof(uint64_t));
    const size_t bytes = std::min(end - start, sizeof(uint64_t));
    const uint64_t mask = ~uint64_t{0} >> (64 - 8 * bytes)
                                              << 8 * (start - offset);
    words_.push_back({offset, mask, Load<uint64_t>(&example[offset]) & mask});
  }
}

bool ExampleStencil::Read(std::string_view example,
                          std::span<std::byte* const> out, int64_t row) const {
  if (example.size() != size_) return false;
  uint64_t differences = 0;
  for (const auto& [offset, mask, bits] : words_) {
    differences |= (Load<uint64_t>(&example[offset]) & mask) ^ bits;
  }
  if (differences != 0) return false;
  for (size_t i = 0; i < holes_.size(); ++i) {
    const auto& [offset, size, dtype, count] = holes_[i];
    const std::string_view values(example.data() + offset, size);
    if (dtype == DType::kFloat32) {
      std::memcpy(out[i] + row * size, values.data(), size);
    } else if (dtype == DType::kString) {
      reinterpret_cast<std::string_view*>(out[i])[row] = values;
    } else if (!ReadVarints(values, count,
                            reinterpret_cast<int64_t*>(out[i]) + row * count)) {
      return false;
    }
  }
  return true;
}

}  // namespace mirrorfeed::internal
