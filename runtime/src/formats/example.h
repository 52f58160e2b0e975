// Reading tf.train.Example, in protobuf's wire format. Bytes that are not that
// throw protozero::exception.

#ifndef MIRRORFEED_RUNTIME_SRC_FORMATS_EXAMPLE_H_
#define MIRRORFEED_RUNTIME_SRC_FORMATS_EXAMPLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// The dtype of a feature's list; none if it has no list.
std::optional<DType> DTypeOfFeature(std::string_view feature);

inline constexpr int64_t kNoSuchList = -1;

// Returns how many values of `dtype` a feature has, or kNoSuchList, and writes
// them to `out` if that has `room` for all. Strings point into `feature`.
int64_t ReadFeature(std::string_view feature, DType dtype, std::byte* out,
                    int64_t room);

// The current field of `message`, which must be of bytes or a message.
inline std::string_view BytesOfField(protozero::pbf_reader& message) {
  if (!message.has_wire_type(protozero::pbf_wire_type::length_delimited))
    throw protozero::exception();
  const protozero::data_view bytes = message.get_view();
  return {bytes.data(), bytes.size()};
}

// Calls `visit(key, feature)` for each entry, with the serialised Feature.
template <typename Visitor>
void ForEachFeature(std::string_view example, Visitor visit) {
  const auto open = [](std::string_view bytes) {
    return protozero::pbf_reader(bytes.data(), bytes.size());
  };
  // Examples that are written one after another count as one.
  for (auto outer = open(example); outer.next(1);) {
    for (auto features = open(BytesOfField(outer)); features.next(1);) {
      std::string_view key;
      std::string_view feature;
      for (auto entry = open(BytesOfField(features)); entry.next();) {
        if (entry.tag() > 2) {
          entry.skip();
        } else {
          std::string_view& part = entry.tag() == 1 ? key : feature;
          part = BytesOfField(entry);
        }
      }
      visit(key, feature);
    }
  }
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FORMATS_EXAMPLE_H_
