#include "formats/src/hdf5/module/describe.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "formats/src/hdf5/module/handles.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::hdf5 {
namespace {

using Names = std::vector<std::string>;

struct ValueType {
  DType dtype;
  bool is_big_endian;
};

template <typename... Parts>
absl::Status RefuseType(const Parts&... name) {
  return absl::UnimplementedError(Concat(
      "it holds ", name..., ", which cannot be read; numbers and bool can"));
}

Names MembersOf(hid_t type) {
  Names names;
  for (int i = 0; i < H5Tget_nmembers(type); ++i) {
    char* const name = H5Tget_member_name(type, i);
    names.push_back(name != nullptr ? Printable(name) : "");
    H5free_memory(name);
  }
  return names;
}

absl::StatusOr<DType> IntegerOf(hid_t type) {
  const bool is_signed =
      H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2;
  switch (H5Tget_size(type)) {
    case 1:
      return is_signed ? DType::kInt8 : DType::kUInt8;
    case 2:
      return is_signed ? DType::kInt16 : DType::kUInt16;
    case 4:
      return is_signed ? DType::kInt32 : DType::kUInt32;
    case 8:
      return is_signed ? DType::kInt64 : DType::kUInt64;
    default:
      return RefuseType("integers of ", H5Tget_size(type), " bytes");
  }
}

absl::StatusOr<DType> FloatOf(hid_t type) {
  struct Known {
    DType dtype;
    size_t exponent_bits;
    size_t mantissa_bits;
  };
  constexpr auto kKnown = std::to_array<Known>({{DType::kFloat16, 5, 10},
                                                {DType::kBFloat16, 8, 7},
                                                {DType::kFloat32, 8, 23},
                                                {DType::kFloat64, 11, 52}});
  size_t sign_at = 0, exponent_at = 0, exponent_bits = 0;
  size_t mantissa_at = 0, mantissa_bits = 0;
  if (H5Tget_fields(type, &sign_at, &exponent_at, &exponent_bits, &mantissa_at,
                    &mantissa_bits) < 0)
    return LastError("read its type");
  for (const Known& known : kKnown) {
    if (exponent_bits == known.exponent_bits &&
        mantissa_bits == known.mantissa_bits && mantissa_at == 0 &&
        exponent_at == mantissa_bits &&
        sign_at == mantissa_bits + exponent_bits &&
        sign_at + 1 == 8 * H5Tget_size(type) &&
        H5Tget_ebias(type) == (size_t{1} << (exponent_bits - 1)) - 1 &&
        H5Tget_norm(type) == H5T_NORM_IMPLIED)
      return known.dtype;
  }
  return RefuseType("floats with ", exponent_bits, " bits of exponent and ",
                    mantissa_bits, " of mantissa");
}

absl::StatusOr<ValueType> NumberOf(hid_t type) {
  MF_ASSIGN_OR_RETURN(const DType dtype, H5Tget_class(type) == H5T_FLOAT
                                             ? FloatOf(type)
                                             : IntegerOf(type));
  if (H5Tget_precision(type) != 8 * H5Tget_size(type) ||
      H5Tget_offset(type) != 0) {
    return RefuseType("numbers of ", H5Tget_precision(type), " bits in ",
                      H5Tget_size(type), " bytes");
  }
  const H5T_order_t order = H5Tget_order(type);
  if (order != H5T_ORDER_LE && order != H5T_ORDER_BE)
    return RefuseType("numbers that are neither little-endian nor big-endian");
  return ValueType{dtype, order == H5T_ORDER_BE};
}

// h5py's FALSE and TRUE are bool, and any other gives its numbers.
absl::StatusOr<ValueType> EnumOf(hid_t type) {
  MF_ASSIGN_OR_RETURN(const Handle base,
                      Handle::Of(H5Tget_super(type), "read its type"));
  if (H5Tget_size(base.id()) != H5Tget_size(type))
    return DataLoss("its enum has another size than its numbers");
  const auto has = [type](const char* name, int8_t wanted) {
    int8_t value = -1;
    return H5Tenum_valueof(type, name, &value) >= 0 && value == wanted;
  };
  if (H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && has("FALSE", 0) &&
      has("TRUE", 1))
    return ValueType{DType::kBool, false};
  return NumberOf(base.id());
}

// As h5py and MATLAB write complex numbers.
absl::StatusOr<ValueType> CompoundOf(hid_t type) {
  const Names names = MembersOf(type);
  if (names == Names{"r", "i"} || names == Names{"real", "imag"}) {
    MF_ASSIGN_OR_RETURN(
        const Handle real,
        Handle::Of(H5Tget_member_type(type, 0), "read its type"));
    MF_ASSIGN_OR_RETURN(
        const Handle imaginary,
        Handle::Of(H5Tget_member_type(type, 1), "read its type"));
    const size_t size = H5Tget_size(real.id());
    if (H5Tget_class(real.id()) == H5T_FLOAT && (size == 4 || size == 8) &&
        H5Tequal(real.id(), imaginary.id()) > 0 &&
        H5Tget_member_offset(type, 0) == 0 &&
        H5Tget_member_offset(type, 1) == size &&
        H5Tget_size(type) == 2 * size) {
      MF_ASSIGN_OR_RETURN(const ValueType part, NumberOf(real.id()));
      return ValueType{size == 4 ? DType::kComplex64 : DType::kComplex128,
                       part.is_big_endian};
    }
  }
  return RefuseType("a compound of {", absl::StrJoin(names, ", "), "}");
}

absl::StatusOr<ValueType> ValueTypeOf(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
    case H5T_BITFIELD:
    case H5T_FLOAT:
      return NumberOf(type);
    case H5T_ENUM:
      return EnumOf(type);
    case H5T_COMPOUND:
      return CompoundOf(type);
    case H5T_STRING:
      return RefuseType("strings");
    case H5T_VLEN:
      return RefuseType("lists of variable length");
    case H5T_ARRAY:
      return RefuseType("values of an array type");
    case H5T_REFERENCE:
      return RefuseType("references");
    case H5T_OPAQUE:
      return RefuseType("opaque values");
    default:
      return RefuseType("values of HDF5's type class ", H5Tget_class(type));
  }
}

// Stays zero if the file asks for none, as it does in h5py.
absl::Status DescribeFill(hid_t creation, hid_t type,
                          MirrorfeedHdf5Dataset& out) {
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  if (H5Pfill_value_defined(creation, &kind) < 0 ||
      H5Pget_fill_time(creation, &time) < 0 ||
      (kind == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER &&
       H5Pget_fill_value(creation, type, out.fill_value) < 0))
    return LastError("read its fill value");
  return absl::OkStatus();
}

absl::Status DescribeChunks(hid_t creation, MirrorfeedHdf5Dataset& out) {
  std::array<hsize_t, kMirrorfeedHdf5Max> shape = {};
  unsigned options = 0;
  if (H5Pget_chunk(creation, shape.size(), shape.data()) != out.rank ||
      H5Pget_chunk_opts(creation, &options) < 0)
    return LastError("read the shape of its chunks");
  std::ranges::copy(shape, out.chunk_shape);
  out.has_unfiltered_edges =
      (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
  out.filter_count = H5Pget_nfilters(creation);
  if (out.filter_count < 0 || out.filter_count > kMirrorfeedHdf5Max)
    return LastError("read its filters");
  for (int i = 0; i < out.filter_count; ++i) {
    MirrorfeedHdf5Filter& filter = out.filters[i];
    size_t parameters = 1;
    filter.id =
        H5Pget_filter2(creation, i, nullptr, &parameters, &filter.parameter,
                       sizeof(filter.name), filter.name, nullptr);
    if (filter.id < 0) return LastError("read its filters");
  }
  return absl::OkStatus();
}

absl::Status DescribeLayout(hid_t dataset, hid_t creation,
                            MirrorfeedHdf5Dataset& out) {
  // libhdf5 would open those files itself, and nobody would see them change.
  if (H5Pget_external_count(creation) > 0) {
    return absl::UnimplementedError(
        "it has external storage, which cannot be read; read those files with "
        "`raw`");
  }
  switch (H5Pget_layout(creation)) {
    case H5D_CHUNKED:
      out.layout = kMirrorfeedHdf5Chunked;
      return DescribeChunks(creation, out);
    case H5D_COMPACT:
      out.layout = kMirrorfeedHdf5Compact;
      return absl::OkStatus();
    case H5D_CONTIGUOUS:
      out.layout = kMirrorfeedHdf5Contiguous;
      out.offset = -1;
      if (H5Dget_storage_size(dataset) == 0) return absl::OkStatus();
      out.offset = static_cast<int64_t>(H5Dget_offset(dataset));
      return out.offset < 0 ? LastError("find its values") : absl::OkStatus();
    default:
      return LastError("read its layout");
  }
}

}  // namespace

absl::Status DescribeDataset(hid_t dataset, MirrorfeedHdf5Dataset& out) {
  out = {};
  MF_ASSIGN_OR_RETURN(const Handle type,
                      Handle::Of(H5Dget_type(dataset), "read its type"));
  MF_ASSIGN_OR_RETURN(const ValueType values, ValueTypeOf(type.id()));
  out.dtype = static_cast<int>(values.dtype);
  out.is_big_endian = values.is_big_endian;
  MF_ASSIGN_OR_RETURN(
      const Handle creation,
      Handle::Of(H5Dget_create_plist(dataset), "read its properties"));
  // libhdf5 gives fill values for a source that is missing. This comes before
  // the shape, for which it would open them.
  if (H5Pget_layout(creation.id()) == H5D_VIRTUAL) {
    return absl::UnimplementedError(
        "it is a virtual dataset, which cannot be read; name the files that "
        "it is made of");
  }
  MF_ASSIGN_OR_RETURN(const Handle space,
                      Handle::Of(H5Dget_space(dataset), "read its shape"));
  std::array<hsize_t, kMirrorfeedHdf5Max> shape = {};
  std::array<hsize_t, kMirrorfeedHdf5Max> limits = {};
  out.rank = H5Sget_simple_extent_dims(space.id(), shape.data(), limits.data());
  if (out.rank < 0) return LastError("read its shape");
  if (!std::ranges::equal(shape, limits, std::less_equal()))
    return DataLoss("its shape is damaged: it exceeds its own maximum");
  std::ranges::copy(shape, out.shape);
  MF_RETURN_IF_ERROR(DescribeFill(creation.id(), type.id(), out));
  return DescribeLayout(dataset, creation.id(), out);
}

}  // namespace mirrorfeed::internal::hdf5
