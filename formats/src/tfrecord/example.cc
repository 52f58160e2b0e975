#include "formats/src/tfrecord/example.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mirrorfeed::internal {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// By a list's field number in Feature, less one.
constexpr std::array kListTypes = {DType::kString, DType::kFloat32,
                                   DType::kInt64};

// Counts every value, and keeps those that there is room for.
template <typename T>
struct ValueSink {
  void Add(T value) {
    if (count < room) out[count] = value;
    ++count;
  }

  T* out;
  int64_t room;
  int64_t count = 0;
};

// Each reads the current field of a list. Numbers may be packed or not.
void AddValues(pbf_reader& list, ValueSink<std::string_view>& sink) {
  sink.Add(BytesOfField(list));
}

void AddValues(pbf_reader& list, ValueSink<float>& sink) {
  if (list.has_wire_type(pbf_wire_type::fixed32))
    return sink.Add(list.get_float());
  const std::string_view packed = BytesOfField(list);
  if (packed.size() % sizeof(float) != 0) throw protozero::exception();
  const int64_t end =
      sink.count + static_cast<int64_t>(packed.size() / sizeof(float));
  if (end <= sink.room)
    packed.copy(reinterpret_cast<char*>(sink.out + sink.count), packed.size());
  sink.count = end;
}

void AddValues(pbf_reader& list, ValueSink<int64_t>& sink) {
  if (list.has_wire_type(pbf_wire_type::varint))
    return sink.Add(list.get_int64());
  const std::string_view packed = BytesOfField(list);
  const char* const end = packed.data() + packed.size();
  for (const char* next = packed.data(); next != end;) {
    sink.Add(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  }
}

// Calls `visit(dtype, list)` for each serialised list.
template <typename Visitor>
void ForEachList(std::string_view feature, Visitor visit) {
  for (pbf_reader lists(feature.data(), feature.size()); lists.next();) {
    if (lists.tag() > kListTypes.size()) {
      lists.skip();
    } else {
      const DType dtype = kListTypes[lists.tag() - 1];
      visit(dtype, BytesOfField(lists));
    }
  }
}

// As protobuf has it, lists of one kind merge, and another kind replaces them.
template <typename T>
int64_t ReadValuesAs(std::string_view feature, std::byte* out, int64_t room) {
  ValueSink<T> sink = {reinterpret_cast<T*>(out), room};
  bool has_list = false;
  ForEachList(feature, [&](DType dtype, std::string_view bytes) {
    has_list = dtype == DTypeOf<T>();
    if (!has_list) {
      sink.count = 0;
      return;
    }
    for (pbf_reader list(bytes.data(), bytes.size()); list.next(1);)
      AddValues(list, sink);
  });
  return has_list ? sink.count : kNoSuchList;
}

}  // namespace

std::optional<DType> DTypeOfFeature(std::string_view feature) {
  std::optional<DType> last;
  ForEachList(feature, [&last](DType dtype, std::string_view /*list*/) {
    last = dtype;
  });
  return last;
}

int64_t ReadFeature(std::string_view feature, DType dtype, std::byte* out,
                    int64_t room) {
  if (dtype == DType::kFloat32) return ReadValuesAs<float>(feature, out, room);
  if (dtype == DType::kInt64) return ReadValuesAs<int64_t>(feature, out, room);
  return ReadValuesAs<std::string_view>(feature, out, room);
}

}  // namespace mirrorfeed::internal
