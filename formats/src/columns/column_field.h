#ifndef MIRRORFEED_FORMATS_SRC_COLUMNS_COLUMN_FIELD_H_
#define MIRRORFEED_FORMATS_SRC_COLUMNS_COLUMN_FIELD_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/columns/values.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/tables.h"
#include "mirrorfeed/tensor.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// For the summaries of sources.
inline constexpr char kColumnsSummary[] =
    " `columns` is a list of column names, or a mapping from each field to its "
    "dtype or to its `from`, `dtype`, `shape` and `default`. Without "
    "`columns`, all columns are read.";

inline constexpr size_t kMaxColumns = 65536;

// A column as a file has it, or one member of a struct.
struct StoredColumn {
  bool operator==(const StoredColumn&) const = default;

  // Such as "int32[?]", or "a map".
  std::string TypeText() const;

  // Such as "meta.year".
  std::string name;
  // None if it has only nulls, or is refused.
  std::optional<DType> dtype = std::nullopt;
  Shape shape = {};
  // What its integers count, such as "timestamp[us]".
  std::string unit = {};
  // Its type, if no field can have that.
  std::string refusal = {};
  // Its strings are text, and not any bytes.
  bool is_text = true;
  // Its type was guessed from text, so a field may have any.
  bool is_guessed = false;
  // It has several axes but is one list, so it too may fill any shape.
  bool is_flat_tensor = false;
};

// `columns` with `from` set, and with each struct's members in its place. If it
// is empty, that is all of `stored`.
absl::StatusOr<Columns> SelectColumns(std::span<const StoredColumn> stored,
                                      const Columns& columns);

// Marks an error that is no one row's, so that IgnoreErrors does not skip it.
absl::Status MarkUnskippable(absl::Status error);

// Whether it is the error for a missing value that has no default, or that of
// ColumnField::Refused.
bool IsMissingValue(const absl::Status& error);
bool IsRefusal(const absl::Status& error);

// How one field is made of a column's values. Immutable. Its methods' errors
// name no place.
class ColumnField {
 public:
  // `column` is one of SelectColumns.
  static absl::StatusOr<ColumnField> Make(const Column& column,
                                          const StoredColumn& stored);
  // For a column that nobody has named: it fails once it is used.
  static ColumnField Refused(const Column& column, const absl::Status& refusal);

  const FieldSpec& spec() const { return spec_; }
  const std::string& from() const { return from_; }
  const absl::Status& refusal() const { return refusal_; }
  // What it takes in a row.
  int64_t bytes() const { return bytes_; }
  // Null for strings.
  ValueParser parser() const { return parser_; }
  bool is_text() const {
    return stored_.is_text && spec_.dtype == DType::kString;
  }
  bool has_default_value() const { return value_.has_value(); }
  bool has_default() const { return value_ || list_; }

  // OK if it can be made of that column, as another file has it.
  absl::Status CheckAlso(const StoredColumn& stored) const;

  // Writes the field of a row in which the column is missing.
  absl::Status WriteDefault(std::byte* out, Arena& arena) const;
  // Writes one missing value.
  absl::Status WriteDefaultValue(std::byte* value) const;
  // For a row whose lists have those lengths: where their values go.
  absl::StatusOr<std::byte*> Place(Dims found, std::byte* out,
                                   Arena& arena) const;

  // Puts the column before the message of a failure.
  absl::Status About(const absl::Status& status) const {
    return status.ok() ? absl::OkStatus() : WithName(status);
  }
  // All that decides its values, for saved states.
  std::string Signature() const;

 private:
  absl::Status WithName(const absl::Status& error) const;
  absl::Status ReadDefaults(const Column& column);
  absl::StatusOr<Shape> ShapeFor(Dims found) const;

  FieldSpec spec_;
  std::string from_;
  int64_t bytes_ = 0;
  ValueParser parser_ = nullptr;
  StoredColumn stored_;
  bool has_own_dtype_ = false;
  bool has_own_shape_ = false;
  std::optional<Tensor> value_;
  std::optional<Tensor> list_;
  std::string default_text_;
  absl::Status refusal_;
};

using ColumnFieldsPtr = std::shared_ptr<const std::vector<ColumnField>>;

// The fields of a source. If `are_named`, one that cannot be made is an error
// now. `stored` has the column of each. `place` starts the messages.
absl::StatusOr<std::vector<ColumnField>> MakeFields(
    const Columns& selected, std::span<const StoredColumn> stored,
    bool are_named, const std::string& place);

ElementSpec SpecOf(std::span<const ColumnField> fields);
std::vector<std::string> TextFieldsOf(std::span<const ColumnField> fields);
std::string SignatureOf(std::span<const ColumnField> fields);
// The refusal of the first that `out` wants.
absl::Status CheckNotRefused(std::span<const ColumnField> fields, Outputs out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COLUMNS_COLUMN_FIELD_H_
