#include "formats/src/jsonl/json_decoder.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/columns/values.h"
#include "formats/src/jsonl/json_tokens.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A value, and the members within it that are still to be found, as in ".b.c".
struct JsonPlace {
  bool is(JsonToken::Kind kind) const {
    return value != nullptr && value->kind == kind;
  }
  bool is_missing() const { return value == nullptr || is(JsonToken::kNull); }

  // Goes through objects, until it has arrived or meets an array. A key may
  // have dots in it.
  JsonPlace Followed() const {
    if (rest.empty() || !is(JsonToken::kObject)) return *this;
    JsonPlace next;
    ForEachJsonMember(
        *value, [&](const JsonToken& key, const JsonToken& member) {
          if (!rest.substr(1).starts_with(TextOfToken(key))) return;
          const std::string_view after = rest.substr(1 + key.size);
          if ((after.empty() || after[0] == '.') &&
              (next.value == nullptr || after.size() <= next.rest.size()))
            next = {&member, after};
        });
    return next.Followed();
  }

  const JsonToken* value = nullptr;
  std::string_view rest = {};
};

// Writes one field of one row.
class JsonFieldWriter {
 public:
  JsonFieldWriter(const ColumnField& field, Arena& arena)
      : field_(field), parse_(field.parser()), arena_(arena) {}

  absl::Status Write(const JsonPlace& start, std::byte* out) {
    const JsonPlace place = start.Followed();
    if (place.is_missing()) return field_.WriteDefault(out, arena_);
    if (!place.is(JsonToken::kArray) && field_.spec().shape.empty())
      return WriteValue(place, out);
    int64_t count = 1;
    for (JsonPlace first = place; first.is(JsonToken::kArray);
         first = JsonPlace{first.value + 1, first.rest}.Followed()) {
      dims_.push_back(first.value->size);
      count = SaturatingMultiply(count, dims_.back());
      if (count == 0) break;
    }
    if (count > place.value->span) return Ragged();
    MF_ASSIGN_OR_RETURN(next_, field_.Place(dims_, out, arena_));
    value_bytes_ = DTypeSize(field_.spec().dtype);
    return WriteArray(place, 0);
  }

 private:
  static absl::Status Ragged() {
    return InvalidArgument(
        "its lists differ in length or in depth, but must not");
  }

  absl::Status WriteArray(const JsonPlace& array, size_t axis) {
    if (!array.is(JsonToken::kArray) || array.value->size != dims_[axis])
      return Ragged();
    const JsonToken* token = array.value + 1;
    for (int64_t i = 0; i < dims_[axis]; ++i, token += token->span) {
      const JsonPlace place = JsonPlace{token, array.rest}.Followed();
      if (axis + 1 < dims_.size()) {
        MF_RETURN_IF_ERROR(WriteArray(place, axis + 1));
      } else {
        MF_RETURN_IF_ERROR(
            WriteValue(place, std::exchange(next_, next_ + value_bytes_)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status WriteValue(const JsonPlace& place, std::byte* out) const {
    if (place.is_missing()) return field_.WriteDefaultValue(out);
    if (place.is(JsonToken::kArray)) return Ragged();
    if (place.is(JsonToken::kObject))
      return InvalidArgument("it is an object, and not a value of ",
                             field_.spec().dtype);
    const std::string_view text = TextOfToken(*place.value);
    if (!place.rest.empty())
      return InvalidArgument("'", Printable(text),
                             "' is not an object, so it has no ",
                             place.rest.substr(1));
    const bool is_string = place.is(JsonToken::kString);
    if (parse_ != nullptr) {
      if (!is_string && parse_(text, out)) return absl::OkStatus();
      if (!is_string) return NotAValue(text, field_.spec().dtype);
      return InvalidArgument("the string '", Printable(text),
                             "' is not a value of ", field_.spec().dtype,
                             "; read it as string, and use parse_number");
    }
    // A number is read as it is written, such as an id of many digits.
    if (!is_string && !DTypeOfText(text) &&
        text.find_first_not_of("-0123456789") != std::string_view::npos)
      return InvalidArgument("'", Printable(text), "' is not a value of JSON");
    *reinterpret_cast<std::string_view*>(out) = arena_.Keep(text);
    return absl::OkStatus();
  }

  const ColumnField& field_;
  const ValueParser parse_;
  Arena& arena_;
  absl::InlinedVector<int64_t, 4> dims_;
  std::byte* next_ = nullptr;
  int64_t value_bytes_ = 0;
};

class JsonDecoder final : public RecordDecoder {
 public:
  explicit JsonDecoder(std::vector<ColumnField> fields)
      : fields_(std::move(fields)) {
    for (const ColumnField& field : fields_) {
      std::vector<Start>& starts = starts_.emplace_back();
      const std::string_view from = field.from();
      for (size_t end = from.size(); end != std::string_view::npos;
           end = end > 0 ? from.rfind('.', end - 1) : std::string_view::npos) {
        const auto number = static_cast<int32_t>(keys_.size());
        starts.push_back(
            {keys_.try_emplace(from.substr(0, end), number).first->second,
             from.substr(end)});
      }
    }
  }

  absl::Status Decode(std::span<const std::string_view> records, Outputs out,
                      Arena& arena) const override {
    MF_RETURN_IF_ERROR(CheckNotRefused(fields_, out));
    // The parser's copy, index and tokens.
    constexpr int64_t kBytesPerByte = 8;
    MF_ASSIGN_OR_RETURN(
        const Charge charge,
        arena.pool().TakeCharge(kBytesPerByte *
                                std::ssize(std::ranges::max(
                                    records, {}, &std::string_view::size))));
    FieldMask is_wanted(keys_.size());
    for (size_t field = 0; field < out.size(); ++field) {
      for (const Start& start : starts_[field])
        is_wanted[start.key] |= out[field] != nullptr;
    }
    const auto find = [&](std::string_view key) {
      const auto found = keys_.find(key);
      return found != keys_.end() && is_wanted[found->second] ? found->second
                                                              : -1;
    };
    std::vector<const JsonToken*> values(keys_.size());
    return ParseJsonLines(
        records, find, [&](size_t row, const JsonToken& object) {
          std::ranges::fill(values, nullptr);
          const JsonToken* repeated = nullptr;
          ForEachJsonMember(
              object, [&](const JsonToken& key, const JsonToken& value) {
                if (std::exchange(values[key.number], &value) != nullptr)
                  repeated = &key;
              });
          if (repeated != nullptr)
            return InvalidArgument("it has the key '",
                                   Printable(TextOfToken(*repeated)),
                                   "' twice");
          return WriteRow(values, row, out, arena);
        });
  }

 private:
  // A key of the line's object, and the rest of a column's name.
  struct Start {
    int32_t key;
    std::string_view rest;
  };

  absl::Status WriteRow(std::span<const JsonToken* const> values, size_t row,
                        Outputs out, Arena& arena) const {
    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] == nullptr) continue;
      JsonPlace place;
      for (const auto& [key, rest] : starts_[field]) {
        if (place.value == nullptr) place = {values[key], rest};
      }
      MF_RETURN_IF_ERROR(fields_[field].About(
          JsonFieldWriter(fields_[field], arena)
              .Write(place, out[field] + row * fields_[field].bytes())));
    }
    return absl::OkStatus();
  }

  const std::vector<ColumnField> fields_;
  // These two point into `fields_`.
  // By field, with the longest key first.
  std::vector<std::vector<Start>> starts_;
  absl::flat_hash_map<std::string_view, int32_t> keys_;
};

}  // namespace

std::shared_ptr<const RecordDecoder> MakeJsonDecoder(
    std::vector<ColumnField> fields) {
  return std::make_shared<JsonDecoder>(std::move(fields));
}

}  // namespace mirrorfeed::internal
