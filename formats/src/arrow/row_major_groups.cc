#include "formats/src/arrow/row_major_groups.h"

#include <algorithm>
#include <array>

#include "base/interface/arithmetic.h"
#include "io/interface/chunk_cache.h"
#include "kernels/interface/prefetch.h"
#include "kernels/interface/transpose.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kMinRowMajorFields = 8;
constexpr size_t kMaxStripFields = kCacheLine;
constexpr size_t kStripTile = 64;

using DecodedColumnPtr = std::shared_ptr<const RowGroups::Decoded>;

struct DecodedStrip {
  Buffer rows;
  // Keeps its footer for the file's other chunks.
  std::shared_ptr<const TableFile> file;
  // By the strip's field. One in which some row fails stays as it was decoded,
  // and the others are null.
  std::vector<DecodedColumnPtr> failing;
};

// Lays out the rows from `first` on, and marks the columns that fail.
void LayOutTile(std::span<const DecodedColumnPtr> columns, int64_t value_bytes,
                int64_t first, size_t count, DecodedStrip& strip) {
  std::array<int64_t, kStripTile> numbers;
  std::array<std::byte*, kStripTile> rows;
  const int64_t row_bytes = std::ssize(columns) * value_bytes;
  for (size_t i = 0; i < count; ++i) {
    numbers[i] = first + static_cast<int64_t>(i);
    rows[i] = strip.rows.data() + numbers[i] * row_bytes;
  }
  // Numbers take nothing from it.
  Arena unused(*MemoryPool::Unlimited());
  std::array<std::byte, kCacheLine * kStripTile> converted;
  std::array<const std::byte*, kMaxStripFields> values;
  for (size_t i = 0; i < columns.size(); ++i) {
    const ArrowColumn& column = *columns[i]->column;
    std::byte* const own = &converted[i * kStripTile * value_bytes];
    values[i] = column.plain_rows() != nullptr
                    ? column.plain_rows() + first * value_bytes
                    : own;
    if (values[i] == own && strip.failing[i] == nullptr &&
        !column.Write(std::span(numbers).first(count), own, unused).ok())
      strip.failing[i] = columns[i];
  }
  TransposeLines(std::span(values).first(columns.size()),
                 std::span(rows).first(count), value_bytes);
}

void GatherStrip(const DecodedStrip& decoded,
                 const RowMajorGroups::Strip& strip,
                 std::span<const int64_t> rows, Outputs out) {
  const int64_t row_bytes = std::ssize(strip.fields) * strip.value_bytes;
  const auto prefetch = [&](size_t i) {
    const std::byte* const row = decoded.rows.data() + rows[i] * row_bytes;
    PrefetchLine(row);
    PrefetchLine(row + row_bytes - 1);
  };
  constexpr size_t kRowsAtATime = 16;
  constexpr size_t kRowsAhead = 48;
  std::array<const std::byte*, kRowsAtATime> lines;
  std::array<std::byte*, kMaxStripFields> columns;
  for (size_t first = 0, fetched = 0; first < rows.size();
       first += kRowsAtATime) {
    for (; fetched < std::min(first + kRowsAhead, rows.size()); ++fetched)
      prefetch(fetched);
    const size_t count = std::min(kRowsAtATime, rows.size() - first);
    for (size_t i = 0; i < count; ++i)
      lines[i] = decoded.rows.data() + rows[first + i] * row_bytes;
    for (size_t i = 0; i < strip.fields.size(); ++i)
      columns[i] = out[strip.fields[i]] + first * strip.value_bytes;
    TransposeLines(std::span(lines).first(count),
                   std::span(columns).first(strip.fields.size()),
                   strip.value_bytes);
  }
}

}  // namespace

const RowMajorGroups::FieldSet* RowMajorGroups::Claim(FieldMask& wanted) const {
  const std::vector<ColumnField>& all = *groups_->fields();
  FieldMask own = wanted;
  for (size_t i = 0; i < own.size(); ++i)
    own[i] &=
        all[i].spec().dtype != DType::kString && all[i].spec().shape.empty();
  if (std::ranges::count(own, true) < kMinRowMajorFields) return nullptr;
  for (size_t i = 0; i < own.size(); ++i) wanted[i] &= !own[i];

  const MutexLock lock(mutex_);
  if (const auto known = std::ranges::find(sets_, own, &FieldSet::fields);
      known != sets_.end())
    return &*known;
  std::vector<Strip> strips;
  for (size_t i = 0; i < own.size(); ++i) {
    if (!own[i]) continue;
    const int64_t bytes = DTypeSize(all[i].spec().dtype);
    auto strip = std::ranges::find_if(strips, [bytes](const Strip& each) {
      return each.value_bytes == bytes &&
             std::ssize(each.fields) * bytes < kCacheLine;
    });
    if (strip == strips.end()) strip = strips.insert(strip, {bytes});
    strip->fields.push_back(i);
  }
  PartMask parts(strips.size(), true);
  return &sets_.emplace_back(FieldSet{std::move(own), std::move(strips),
                                      std::move(parts),
                                      std::ssize(sets_) * group_count()});
}

absl::Status RowMajorGroups::Write(const FieldSet& set, int64_t group,
                                   std::span<const int64_t> rows, Outputs out,
                                   Arena& arena) const {
  const CachedChunkPtr chunk =
      ChunkCache::Of(arena.pool()).Find(*this, set.first_chunk + group);
  MF_RETURN_IF_ERROR(chunk->Decode(set.parts, arena.pool()));
  for (size_t part = 0; part < set.strips.size(); ++part) {
    const auto& decoded = chunk->part<DecodedStrip>(part);
    const Strip& strip = set.strips[part];
    GatherStrip(decoded, strip, rows, out);
    for (size_t i = 0; i < strip.fields.size(); ++i) {
      if (decoded.failing[i] != nullptr)
        MF_RETURN_IF_ERROR(decoded.failing[i]->column->Write(
            rows, out[strip.fields[i]], arena));
    }
  }
  return absl::OkStatus();
}

const RowMajorGroups::Strip& RowMajorGroups::StripOf(int64_t chunk,
                                                     size_t part) const {
  const MutexLock lock(mutex_);
  return sets_[chunk / group_count()].strips[part];
}

int64_t RowMajorGroups::DecodedBytes(int64_t chunk, size_t part) const {
  const Strip& strip = StripOf(chunk, part);
  return SaturatingMultiply(groups_->groups()[chunk % group_count()].rows,
                            std::ssize(strip.fields) * strip.value_bytes);
}

void RowMajorGroups::ListReads(int64_t chunk, size_t part,
                               ReadList& list) const {
  for (const size_t field : StripOf(chunk, part).fields)
    groups_->ListReads(chunk % group_count(), field, list);
}

absl::StatusOr<std::shared_ptr<const void>> RowMajorGroups::Decode(
    int64_t chunk, size_t part, ChunkMemory& memory) const {
  const Strip& strip = StripOf(chunk, part);
  const int64_t group = chunk % group_count();
  std::vector<DecodedColumnPtr> columns;
  ChunkMemory temporaries = memory.ForTemporaries();
  for (const size_t field : strip.fields) {
    MF_ASSIGN_OR_RETURN(auto column,
                        groups_->Decode(group, field, temporaries));
    columns.push_back(
        std::static_pointer_cast<const RowGroups::Decoded>(std::move(column)));
  }
  auto decoded = std::make_shared<DecodedStrip>();
  MF_ASSIGN_OR_RETURN(decoded->rows,
                      memory.Allocate(DecodedBytes(chunk, part)));
  decoded->file = columns[0]->file;
  decoded->failing.resize(columns.size());
  const int64_t rows = groups_->groups()[group].rows;
  for (int64_t first = 0; first < rows; first += kStripTile)
    LayOutTile(columns, strip.value_bytes, first,
               std::min<size_t>(kStripTile, rows - first), *decoded);
  return decoded;
}

}  // namespace mirrorfeed::internal
