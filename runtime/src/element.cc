#include "mirrorfeed/element.h"

#include <ostream>
#include <string_view>

#include "base/interface/errors.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/src/tables/row_writer.h"

namespace mirrorfeed {

std::ostream& operator<<(std::ostream& out, const FieldSpec& field) {
  return out << field.name << ": " << field.dtype << field.shape;
}

std::ostream& operator<<(std::ostream& out, const ElementSpec& spec) {
  for (size_t i = 0; i < spec.size(); ++i)
    out << (i > 0 ? ", " : "") << spec[i];
  return out;
}

void internal::ThrowNoField(const ElementSpec& spec, std::string_view name) {
  throw absl::BadStatusOrAccess(FindField(spec, name).status());
}

absl::StatusOr<size_t> FindField(const ElementSpec& spec,
                                 std::string_view name) {
  for (size_t i = 0; i < spec.size(); ++i) {
    if (spec[i].name == name) return i;
  }
  std::vector<std::string> names;
  for (const FieldSpec& field : spec) names.push_back(field.name);
  return internal::UnknownName("field", name, names);
}

std::string_view ElementWriter::Keep(std::string_view text) const {
  return arena_->Keep(text);
}

MutableTensorView ElementWriter::Resize(std::string_view name,
                                        const Shape& shape) const {
  if (row_writer_ == nullptr) {
    throw absl::BadStatusOrAccess(
        internal::InvalidArgument("the fields of a stack cannot be resized"));
  }
  row_writer_->Resize(name, shape);
  return (*this)[name];
}

}  // namespace mirrorfeed
