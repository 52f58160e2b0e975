#include "runtime/src/formats/file_bytes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "kernels/src/gather.h"
#include "kernels/src/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/io/file_monitor.h"
#include "runtime/src/io/mapped_file.h"

namespace mirrorfeed::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

Shape Strides(const StoredArray& array) {
  Shape strides = array.shape;
  int64_t stride = DTypeSize(array.dtype);
  for (size_t i = 0; i < strides.size(); ++i) {
    const size_t axis = array.fortran_order ? i : strides.size() - 1 - i;
    strides[axis] = stride;
    stride *= array.shape[axis];
  }
  return strides;
}

absl::StatusOr<FileBytes> ReadWhole(const InputFile& file) {
  MF_ASSIGN_OR_RETURN(Buffer buffer, AllocateHost(file.size()));
  MF_ASSIGN_OR_RETURN(
      const int64_t count,
      file.Read(0, std::span(buffer.as<char>(), buffer.size())));
  MF_RETURN_IF_ERROR(file.CheckUnchanged());
  if (count < file.size()) return FileChanged("shrunk");
  return FileBytes::Own(std::move(buffer));
}

void SwapBytes(const MutableTensorView& tensor) {
  const int64_t size =
      DTypeSize(tensor.dtype()) / (IsComplex(tensor.dtype()) ? 2 : 1);
  std::byte* const end = tensor.bytes() + tensor.byte_size();
  for (std::byte* word = tensor.bytes(); word != end; word += size) {
    std::reverse(word, word + size);
  }
}

}  // namespace

FileBytes FileBytes::Own(Buffer buffer) {
  auto owner = std::make_shared<const Buffer>(std::move(buffer));
  return {std::span(owner->data(), owner->size()), owner};
}

absl::Status FileBytes::CheckUnchanged() const {
  const MappedFilePtr file = MappedFile::At(bytes.data());
  return file != nullptr ? file->CheckUnchanged() : absl::OkStatus();
}

absl::StatusOr<FileBytes> MapFile(const std::filesystem::path& path,
                                  bool mmap) {
  MF_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  return MapFile(file, path, mmap);
}

absl::StatusOr<FileBytes> MapFile(const InputFile& file,
                                  const std::filesystem::path& path,
                                  bool mmap) {
  if (file.size() == 0) return FileBytes();
  if (!mmap) return ReadWhole(file);
  MF_ASSIGN_OR_RETURN(const MappedFilePtr mapped, MappedFile::Map(file, path));
  return FileBytes{mapped->bytes(), mapped};
}

absl::StatusOr<FileBytes> MapToParse(const std::filesystem::path& path,
                                     bool mmap) {
  MF_ASSIGN_OR_RETURN(const InputFile file,
                      Within(path.native(), InputFile::Open(path)));
  MF_RETURN_IF_ERROR(FileMonitor::CheckOpenedInScope(path, file.stamp()));
  return Within(path.native(), MapFile(file, path, mmap));
}

int64_t StoredArray::end() const {
  return SaturatingAdd(
      offset, SaturatingMultiply(shape.value_count(), DTypeSize(dtype)));
}

absl::StatusOr<Tensor> ToTensor(const FileBytes& file,
                                const StoredArray& array) {
  if (array.end() > file.size()) {
    return DataLoss("cut short at byte ", file.size(), ": its ", array.dtype,
                    array.shape, " array runs from byte ", array.offset, " to ",
                    array.end());
  }
  const FileBytes data = file.Slice(array.offset, array.end() - array.offset);
  Tensor stored =
      Tensor::Wrap(array.dtype, array.shape, data.bytes, data.owner);
  if (!stored.status().ok()) return DataLoss(stored.status().message());
  const bool swap = array.big_endian && DTypeSize(array.dtype) > 1;
  const bool transpose = array.fortran_order && array.shape.size() > 1;
  if (!swap && !transpose) return stored;
  return Tensor::Create(
      array.dtype, array.shape, [&](const MutableTensorView& out) {
        GatherStrided(stored.bytes(), array.shape, Strides(array),
                      DTypeSize(array.dtype), out.bytes());
        if (swap) SwapBytes(out);
        return absl::OkStatus();
      });
}

}  // namespace mirrorfeed::internal
