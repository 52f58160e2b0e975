// Reading tf.train.Example and SequenceExample, in protobuf's wire format.
// Bytes that are not that throw protozero::exception.

#ifndef MIRRORFEED_FORMATS_TFRECORD_EXAMPLE_H_
#define MIRRORFEED_FORMATS_TFRECORD_EXAMPLE_H_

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

// Calls `visit(bytes)` for each field of `message` that has this number.
template <typename Visitor>
void ForEachField(std::string_view message, uint32_t number, Visitor visit) {
  for (protozero::pbf_reader fields(message.data(), message.size());
       fields.next(number);)
    visit(BytesOfField(fields));
}

// Calls `visit(key, value)` for each entry of the map in that field. Examples
// that are written one after another count as one.
template <typename Visitor>
void ForEachEntry(std::string_view example, uint32_t number, Visitor visit) {
  ForEachField(example, number, [&](std::string_view map) {
    ForEachField(map, 1, [&](std::string_view bytes) {
      std::string_view key;
      std::string_view value;
      for (protozero::pbf_reader entry(bytes.data(), bytes.size());
           entry.next();) {
        if (entry.tag() > 2) {
          entry.skip();
        } else {
          std::string_view& part = entry.tag() == 1 ? key : value;
          part = BytesOfField(entry);
        }
      }
      visit(key, value);
    });
  });
}

// Calls `visit(key, feature)` with each serialised Feature of an Example, or of
// a SequenceExample's context.
template <typename Visitor>
void ForEachFeature(std::string_view example, Visitor visit) {
  ForEachEntry(example, 1, visit);
}

// Calls `visit(key, list)` with each FeatureList of a SequenceExample.
template <typename Visitor>
void ForEachFeatureList(std::string_view example, Visitor visit) {
  ForEachEntry(example, 2, visit);
}

// Calls `visit(feature)` for each step of a FeatureList.
template <typename Visitor>
void ForEachStep(std::string_view list, Visitor visit) {
  ForEachField(list, 1, visit);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TFRECORD_EXAMPLE_H_
