#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ARROW_TYPES_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ARROW_TYPES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "formats/interface/arrow_c_data.h"
#include "formats/src/columns/column_field.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// How one level of an Arrow array is laid out.
struct ArrowType {
  enum Kind : uint8_t {
    kStruct,
    kDictionary,
    // Lists.
    kList,
    kListView,
    kFixedList,
    // Values.
    kNull,
    kBit,
    kBoolByte,
    kNumber,
    kDecimal,
    kBinary,
    kBinaryView,
    kFixedBinary,
    kRefused,
  };

  static ArrowType Of(const ArrowSchema& schema);

  bool is_list() const { return kind >= kList && kind < kNull; }
  bool is_value() const { return kind >= kNull; }

  Kind kind = kRefused;
  // Of a number, a dictionary's index or an offset; or what a value reads as.
  DType dtype = DType::kString;
  // The length of a fixed list, or the bytes of a decimal or a fixed binary.
  int64_t size = 0;
  // A decimal's digits after the point.
  int64_t scale = 0;
  // The unit of a time, or the name of a type that is refused.
  std::string name = {};
  // Of a fixed list that is a tensor. It has strides, in values, only if its
  // axes are stored in another order.
  Shape tensor_shape = {};
  Shape tensor_strides = {};
};

struct ArrowColumns {
  // The members of `table`, which is a struct.
  static ArrowColumns Of(const ArrowSchema& table);

  // -1 if there is none.
  int64_t Find(const std::string& name) const;

  std::vector<StoredColumn> columns;
  // For each: which child to take at each struct and list.
  std::vector<std::vector<int32_t>> paths;
  // By name.
  std::multimap<std::string, int64_t> numbers;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ARROW_TYPES_H_
