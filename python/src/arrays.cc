// Python's arrays as sources.

#include <nanobind/ndarray.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "bridges/interface/dlpack_abi.h"
#include "mirrorfeed/dlpack.h"
#include "python/src/errors.h"
#include "python/src/module.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::python {
namespace {

using AnyArray = nb::ndarray<nb::ro>;

struct ImportedArray {
  std::shared_ptr<AnyArray> array;
  DLManagedTensor tensor;
};

// NumPy has no way to export bfloat16, so that comes as uint16.
Array ImportArray(const AnyArray& array, bool is_bfloat16) {
  const nb::dlpack::dtype dtype = array.dtype();
  const DLTensor tensor = {
      .data = const_cast<void*>(array.data()),
      .device = {static_cast<DLDeviceType>(array.device_type()),
                 array.device_id()},
      .ndim = static_cast<int>(array.ndim()),
      .dtype = {is_bfloat16 ? uint8_t{kDLBfloat} : dtype.code, dtype.bits,
                dtype.lanes},
      .shape = const_cast<int64_t*>(array.shape_ptr()),
      .strides = const_cast<int64_t*>(array.stride_ptr())};
  auto* const imported = new ImportedArray{ShareAcrossThreads(array)};
  imported->tensor = {tensor, imported, [](DLManagedTensor* self) {
                        delete static_cast<ImportedArray*>(self->manager_ctx);
                      }};
  Array result = FromDLPack(DLPackTensor(&imported->tensor));
  ValueOrRaise(result.status());
  return result;
}

std::string DescribeArray(const Array& array) {
  if (!array.def().ok()) return "<mirrorfeed.Array of uneven parts>";
  const internal::ArrayDef& def = **array.def();
  return internal::Concat("<mirrorfeed.Array: ", def.dtype,
                          def.row_shape.Stacked(def.size()), ">");
}

Array ImportStrings(const std::vector<nb::bytes>& texts,
                    const std::vector<int64_t>& shape) {
  std::vector<std::string> values;
  values.reserve(texts.size());
  for (const nb::bytes& text : texts) values.push_back(FromBytes(text));
  return Tensor::Own(std::move(values), Shape(shape));
}

}  // namespace

void BindArrays(nb::module_& module) {
  nb::class_<Array>(
      module, "Array",
      "Rows for from_tensor_slices, from a function of mirrorfeed.arrays.")
      .def("__repr__", DescribeArray);
  module.def(
      "import_array", ImportArray, "array"_a.noconvert(), "is_bfloat16"_a,
      nb::sig("def import_array(array: object, is_bfloat16: bool) -> Array"));
  module.def("import_strings", ImportStrings, "texts"_a, "shape"_a);
}

}  // namespace mirrorfeed::python
