#include "runtime/src/sources/chunked_fields.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/interface/arithmetic.h"
#include "io/interface/chunk_cache.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/layout.h"
#include "runtime/src/tables/chunk_runs.h"

namespace mirrorfeed::internal {
namespace {

using ChunkOfArray = std::pair<const ChunkedArray*, int64_t>;

// Collects copies, and makes them chunk by chunk. So a chunk is looked up once
// for all its rows, and only one is held at a time.
class ChunkCopies {
 public:
  explicit ChunkCopies(MemoryPool& pool) : pool_(pool) {}

  // Returns false after an error, which Flush gives.
  bool Add(const ChunkedArray& store, const ChunkView& view,
           const ChunkView::Part& part, ChunkView::Extents extents,
           std::byte* row) {
    const ChunkOfArray chunk = {&store, part.chunk};
    const auto number = static_cast<int32_t>(copies_.size());
    if (groups_.empty() || groups_[recent_].chunk != chunk)
      recent_ = places_.try_emplace(chunk, groups_.size()).first->second;
    if (recent_ == groups_.size()) {
      groups_.push_back({chunk, number, number});
    } else {
      copies_[std::exchange(groups_[recent_].last, number)].next = number;
    }
    copies_.push_back({&view, part.chunk_offset, row + part.row_offset,
                       static_cast<int32_t>(extents_.size())});
    for (const int64_t extent : extents) extents_.push_back(extent);
    return copies_.size() < kMaxCopies || Flush().ok();
  }

  absl::Status Flush() {
    for (size_t i = 0; i < groups_.size() && status_.ok(); ++i)
      status_ = CopyGroup(groups_[i]);
    groups_.clear();
    places_.clear();
    copies_.clear();
    extents_.clear();
    return status_;
  }

 private:
  static constexpr size_t kMaxCopies = 16384;

  struct Copy {
    const ChunkView* view;
    int64_t chunk_offset;
    std::byte* to;
    int32_t first_extent;
    // The next one from the same chunk, or -1.
    int32_t next = -1;
  };
  struct Group {
    ChunkOfArray chunk;
    int32_t first;
    int32_t last;
  };

  absl::Status CopyGroup(const Group& group) const {
    const CachedChunkPtr chunk =
        ChunkCache::Of(pool_).Find(*group.chunk.first, group.chunk.second);
    MF_RETURN_IF_ERROR(chunk->Decode({true}, pool_));
    const std::byte* const values = chunk->part<Buffer>(0).data();
    for (int32_t i = group.first; i >= 0; i = copies_[i].next) {
      const Copy& copy = copies_[i];
      // The rows of a shuffle lie anywhere in the chunk.
      if (copy.next >= 0)
        __builtin_prefetch(values + copies_[copy.next].chunk_offset);
      copy.view->Copy(values + copy.chunk_offset,
                      extents_.data() + copy.first_extent, copy.to);
    }
    return absl::OkStatus();
  }

  MemoryPool& pool_;
  std::vector<Group> groups_;
  absl::flat_hash_map<ChunkOfArray, size_t> places_;
  size_t recent_ = 0;
  std::vector<Copy> copies_;
  std::vector<int64_t> extents_;
  absl::Status status_;
};

// A field of up to this many decoded bytes can stay decoded beside a larger
// one.
constexpr int64_t kMaxKeptFieldBytes = int64_t{256} << 20;

int64_t DecodedBytesOf(const ChunkRuns& runs) {
  int64_t bytes = 0;
  for (const int64_t each : runs.piece_bytes)
    bytes = SaturatingAdd(bytes, each);
  return bytes;
}

int64_t BytesInARun(const ChunkRuns& runs) {
  return DecodedBytesOf(runs) / std::max<int64_t>(std::ssize(runs.ends), 1);
}

// Whether blocks should keep a field's runs whole, rather than cut through
// them. That is so if it is about as large as the largest field, or if it can
// neither be kept nor cheaply be decoded again for each of the largest one's
// runs.
bool MaySetBlocks(const ChunkRuns& field, const ChunkRuns& largest) {
  const int64_t bytes = DecodedBytesOf(field);
  return bytes >= DecodedBytesOf(largest) / 2 ||
         (bytes > kMaxKeptFieldBytes &&
          BytesInARun(field) / 4 > BytesInARun(largest));
}

}  // namespace

ChunkedFields::ChunkedFields(
    std::span<const std::shared_ptr<const ArrayDef>> arrays)
    : fields_(arrays.size()) {
  struct Store {
    size_t use;
    size_t first_field;
  };
  std::map<std::string_view, Store> stores;
  // Empty for a field with no chunks.
  std::vector<ChunkRuns> all_runs(arrays.size());
  for (size_t number = 0; number < arrays.size(); ++number) {
    if (arrays[number]->has_chunks)
      all_runs[number] = ChunkRuns::Of(*arrays[number]);
  }
  const auto largest = std::ranges::max_element(all_runs, {}, DecodedBytesOf);
  for (size_t number = 0; number < arrays.size(); ++number) {
    const ArrayDef& array = *arrays[number];
    if (!array.has_chunks) {
      bytes_ = SaturatingAdd(
          bytes_, SaturatingMultiply(FieldBytes(array.dtype, array.row_shape),
                                     array.size()));
      continue;
    }
    has_any_ = true;
    Field& field = fields_[number];
    field.array = arrays[number];
    ChunkRuns& runs = all_runs[number];
    const bool may_set_blocks = MaySetBlocks(runs, *largest);
    // Many blocks share each of its chunks, at any time of a pass.
    const bool is_kept = !may_set_blocks &&
                         runs.ends.size() < largest->ends.size() &&
                         DecodedBytesOf(runs) <= kMaxKeptFieldBytes;
    for (size_t i = 0; i < array.pieces.size(); ++i) {
      const ArrayPiece& piece = array.pieces[i];
      Piece& own = field.pieces.emplace_back();
      int64_t bytes = runs.piece_bytes[i];
      if (piece.chunked != nullptr && piece.size() > 0) {
        const auto [found, is_new] = stores.try_emplace(
            piece.chunked->identity(), Store{uses_.size(), number});
        if (is_new) uses_.push_back({piece.chunked});
        ChunkUse& use = uses_[found->second.use];
        if (found->second.first_field != number) bytes = 0;
        // The cache adds these up, but a field reads one store at a time.
        use.bytes = SaturatingAdd(
            use.bytes, is_kept ? bytes : std::exchange(runs.working_bytes, 0));
        own = {static_cast<const ChunkedArray*>(use.store.get()),
               ChunkView(piece, array.row_shape),
               CeilDivide(bytes, piece.size())};
      }
      bytes_ = SaturatingAdd(bytes_, bytes);
    }
    // The longest runs have the chunks that cost the most to decode twice.
    if (may_set_blocks &&
        (ends_ == nullptr || runs.ends.size() < ends_->size()))
      ends_ = std::make_shared<std::vector<int64_t>>(runs.ends);
  }
}

void ChunkedFields::Describe(SourceRows& rows) const {
  if (!has_any_) return;
  rows.may_fail = true;
  rows.chunked = uses_;
  rows.chunk_ends = ends_;
  rows.row_bytes = CeilDivide(bytes_, rows.count);
}

absl::Status ChunkedFields::Write(const RowOrder& rows, Outputs out,
                                  MemoryPool& pool) const {
  if (!has_any_) return absl::OkStatus();
  std::vector<int64_t> numbers(rows.count);
  rows.Expand(numbers.data());
  std::vector<int64_t> sizes;
  for (const Field& field : fields_) {
    const ArrayDef* const array = field.array.get();
    sizes.push_back(
        array != nullptr ? FieldBytes(array->dtype, array->row_shape) : 0);
  }
  ChunkCopies copies(pool);
  // Row by row, so that the fields' copies from one chunk are made together.
  for (int64_t i = 0; i < rows.count; ++i) {
    for (size_t number = 0; number < out.size(); ++number) {
      if (out[number] == nullptr || !has(number)) continue;
      const auto& [array, pieces] = fields_[number];
      const ArrayDef::Row row = array->Locate(numbers[i]);
      const Piece& piece = pieces[row.piece - array->pieces.data()];
      std::byte* const to = out[number] + i * sizes[number];
      if (!piece.view) {
        MF_RETURN_IF_ERROR(array->Copy(row, to, pool));
        continue;
      }
      const auto add = [&](const ChunkView::Part& part,
                           ChunkView::Extents extents) {
        return copies.Add(*piece.store, *piece.view, part, extents, to);
      };
      if (!piece.view->ForEachPart(row.piece->file_offset + row.offset, add))
        return copies.Flush();
    }
  }
  return copies.Flush();
}

void ChunkedFields::ListReads(const RowOrder& rows, const FieldMask& fields,
                              ReadList& list) const {
  if (!has_any_) return;
  // Any more are decoded when they are needed.
  constexpr size_t kMaxListed = size_t{1} << 16;
  std::vector<int64_t> numbers(rows.count);
  rows.Expand(numbers.data());
  absl::flat_hash_set<ChunkOfArray> listed;
  for (size_t number = 0; number < fields.size(); ++number) {
    if (!fields[number] || !has(number)) continue;
    const auto& [array, pieces] = fields_[number];
    for (size_t i = 0; i < numbers.size();) {
      const int64_t position = numbers[i++];
      const ArrayDef::Row row = array->Locate(position);
      const size_t place = row.piece - array->pieces.data();
      const Piece& piece = pieces[place];
      if (!piece.view) {
        array->ListReads(RowOrder::Run(position, 1), list);
        continue;
      }
      const int64_t offset = row.piece->file_offset + row.offset;
      piece.view->ForEachPart(offset, [&](const ChunkView::Part& part,
                                          ChunkView::Extents /*extents*/) {
        if (listed.size() == kMaxListed) return false;
        if (listed.emplace(piece.store, part.chunk).second)
          list.chunks.push_back({piece.store, part.chunk});
        return true;
      });
      // A block has long runs of rows, most of which add no chunk.
      int64_t count = 1;
      if (i < numbers.size() && numbers[i] == position + 1) {
        const int64_t alike = piece.view->RowsInSameChunks(
            position - (place > 0 ? array->ends[place - 1] : 0), offset);
        for (; count < alike && i < numbers.size() &&
               numbers[i] == position + count;
             ++i)
          ++count;
      }
      list.used_bytes = SaturatingAdd(
          list.used_bytes, SaturatingMultiply(count, piece.row_bytes));
    }
  }
}

}  // namespace mirrorfeed::internal
