#include "formats/src/megatron/item_file.h"

#include <span>

#include "base/interface/errors.h"
#include "io/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {

absl::StatusOr<ItemFile> ItemFile::Of(const DataFilePtr& file,
                                      const absl::StatusOr<Array>& items) {
  MF_RETURN_IF_ERROR(Annotate(file->name(), file->bytes().CheckUnchanged()));
  MF_RETURN_IF_ERROR(Annotate(file->name(), items.status()));
  MF_ASSIGN_OR_RETURN(const auto def, Annotate(file->name(), items->def()));
  if (!def->row_shape.empty() || def->dtype == DType::kString)
    return DataLoss(file->name(), ": holds ", def->dtype,
                    def->row_shape.Stacked(def->size()),
                    ", not a vector of numbers");
  ItemFile result;
  result.file_ = file;
  result.dtype_ = def->dtype;
  result.width_ = DTypeSize(def->dtype);
  result.size_ = def->size();
  for (const ArrayPiece& piece : def->pieces) {
    MF_RETURN_IF_ERROR(piece.damage);
    result.owner_ = piece.owner;
    result.base_ = piece.base;
    result.file_offset_ = piece.file_offset;
  }
  if (result.size_ > 0) result.mapped_ = MappedFile::At(result.base_);
  return result;
}

const std::byte* ItemFile::Peek(int64_t first, int64_t count) const {
  if (base_ == nullptr) return nullptr;
  const std::byte* const items = base_ + first * width_;
  const Prefetch* const prefetch = PrefetchScope::WithCopies();
  return prefetch != nullptr ? prefetch->Redirect(items, count * width_)
                             : items;
}

absl::StatusOr<const std::byte*> ItemFile::Read(int64_t first, int64_t count,
                                                Scratch& scratch) const {
  if (base_ != nullptr) return Peek(first, count);
  MF_ASSIGN_OR_RETURN(std::byte* const copy, scratch.Take(count * width_));
  const absl::Status status =
      file_->Read(file_offset_ + first * width_,
                  std::span(reinterpret_cast<char*>(copy), count * width_));
  if (!status.ok()) return Annotate(file_->name(), status);
  return copy;
}

void ItemFile::ListReads(int64_t first, int64_t count, ReadList& list) const {
  if (mapped_ != nullptr) {
    list.Add(*mapped_, base_ + first * width_, count * width_);
  } else if (base_ == nullptr) {
    list.Add(*file_, file_offset_ + first * width_, count * width_);
  }
}

absl::StatusOr<DataFilePtr> OpenDataFile(const FoundFile& file, bool mmap) {
  return Annotate(file.path, DataFile::Open(file, mmap));
}

}  // namespace mirrorfeed::internal
