// ReadHdf5.

#include "mirrorfeed/hdf5.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/common/array_files.h"
#include "formats/src/common/chunk_values.h"
#include "formats/src/common/keyed_arrays.h"
#include "formats/src/common/stored_array.h"
#include "formats/src/hdf5/hdf5_chunks.h"
#include "formats/src/hdf5/hdf5_dataset.h"
#include "io/interface/byte_stream.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Adds what the file is, or what it holds, to a failure to describe a dataset.
absl::Status ExplainHdf5Failure(const Hdf5Dataset& dataset,
                                const absl::Status& failure) {
  if (absl::IsNotFound(failure)) {
    MF_ASSIGN_OR_RETURN(const auto keys, dataset.KeysOfFile(kMaxListedKeys));
    return absl::NotFoundError(
        Concat(failure.message(), "; ", ListOfKeys(keys)));
  }
  if (absl::IsDataLoss(failure) && !IsStorageFailure(failure)) {
    MF_ASSIGN_OR_RETURN(const FileBytes head,
                        dataset.file().Slice(0, kHeadBytes));
    if (head.size() == 0) return DataLoss("the file is empty");
    if (FormatOf(head.text()) != "hdf5")
      MF_RETURN_IF_ERROR(RefuseKnownFormat(head.text(), "an HDF5 file"));
  }
  return failure;
}

absl::StatusOr<Array> Hdf5ArrayOf(const DataFilePtr& file,
                                  const std::string& key) {
  MF_ASSIGN_OR_RETURN(auto dataset, Hdf5Dataset::Open(file, key));
  const absl::StatusOr<MirrorfeedHdf5Dataset> found = dataset->Describe();
  if (!found.ok()) return ExplainHdf5Failure(*dataset, found.status());
  const StoredArray stored = {static_cast<DType>(found->dtype),
                              Shape(std::span(found->shape, found->rank)),
                              found->offset, found->is_big_endian};
  if (found->layout == kMirrorfeedHdf5Contiguous && stored.offset >= 0 &&
      !stored.shape.empty() && stored.shape.is_known() &&
      stored.shape.value_count() > 0) {
    MF_RETURN_IF_ERROR(stored.CheckWithin(file->size()));
    if (!stored.needs_swap() && !file->is_addressable()) {
      return RowsIn(file, stored.offset, stored.shape[0],
                    {.dtype = stored.dtype, .shape = stored.shape.Row()});
    }
    if (!stored.needs_swap()) {
      MF_ASSIGN_OR_RETURN(const Tensor tensor, ToTensor(file->bytes(), stored));
      return Array(tensor);
    }
  }
  MF_ASSIGN_OR_RETURN(ChunkedArrayPtr chunks,
                      Hdf5ChunksOf(std::move(dataset), *found));
  return RowsOfChunks(std::move(chunks));
}

// A glob with no match stays, to fail as any missing key does.
absl::StatusOr<std::vector<std::string>> ExpandHdf5Keys(
    const DataFilePtr& file, const std::vector<std::string>& keys) {
  std::vector<std::string> expanded;
  for (const std::string& key : keys) {
    const size_t before = expanded.size();
    if (MayBeKeyGlob(key)) {
      MF_ASSIGN_OR_RETURN(const auto dataset, Hdf5Dataset::Open(file, key));
      absl::Status status = dataset->Describe().status();
      if (IsStorageFailure(status)) return status;
      if (absl::IsNotFound(status)) {
        MF_ASSIGN_OR_RETURN(std::vector<std::string> matches,
                            dataset->KeysOfFile(SIZE_MAX, key.c_str()));
        std::ranges::sort(matches);
        expanded.insert(expanded.end(), matches.begin(), matches.end());
      }
    }
    if (expanded.size() == before) expanded.push_back(key);
  }
  return expanded;
}

absl::StatusOr<PlacedArrays> Hdf5ArraysOf(
    const DataFilePtr& file, const std::vector<std::string>& keys) {
  MF_ASSIGN_OR_RETURN(const auto expanded, ExpandHdf5Keys(file, keys));
  PlacedArrays arrays;
  for (const std::string& key : expanded) {
    std::string place = Concat("dataset '", Printable(key), "'");
    // libhdf5 takes no empty name. That of the root lists the others.
    MF_ASSIGN_OR_RETURN(
        Array array,
        Annotate(place, Hdf5ArrayOf(file, key.empty() ? "/" : key)));
    arrays.emplace_back(std::move(place), std::move(array));
  }
  return arrays;
}

}  // namespace
}  // namespace internal

absl::StatusOr<Array> ReadHdf5(const Files& files, const std::string& key) {
  return ReadHdf5Keys(files, {key});
}

absl::StatusOr<Array> ReadHdf5Keys(const Files& files,
                                   const std::vector<std::string>& keys) {
  if (keys.empty())
    return internal::InvalidArgument("the list of keys is empty");
  MF_ASSIGN_OR_RETURN(auto found, internal::FindFiles(files));
  return internal::JoinPartsOfFiles(found, files.mmap,
                                    [&](const internal::DataFilePtr& file) {
                                      return internal::Hdf5ArraysOf(file, keys);
                                    });
}

}  // namespace mirrorfeed
