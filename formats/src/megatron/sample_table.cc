#include "formats/src/megatron/sample_table.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// The documents' second list, if they have one, is the next field.
enum SampleField : uint8_t { kInputs, kTargets, kSegments, kPositions };

// `slices` start with those of a sample. Returns the ones after those.
std::span<const ListSlice> NumberPieces(std::span<const ListSlice> slices,
                                        int64_t length,
                                        int32_t* __restrict segments,
                                        int32_t* __restrict positions) {
  size_t used = 0;
  for (int64_t at = 0; at <= length; at += slices[used++].count) {
    const auto count =
        static_cast<int32_t>(std::min(slices[used].count, length - at));
    RunWidest([=, number = static_cast<int32_t>(used + 1)] {
      if (segments != nullptr) std::fill_n(segments + at, count, number);
      if (positions == nullptr) return;
      for (int32_t i = 0; i < count; ++i) positions[at + i] = i;
    });
  }
  return slices.subspan(used);
}

class SampleTable final : public Table {
 public:
  SampleTable(ElementSpec spec, MegatronSamples samples)
      : Table(Layout::Make(std::move(spec))), samples_(std::move(samples)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    // Enough for Copy to fetch ahead, and few enough to stay in the cache.
    constexpr int64_t kGroupTokens = 32768;
    const int64_t group = std::max<int64_t>(kGroupTokens / samples_.length, 1);
    Scratch scratch(arena.pool());
    std::vector<ListSlice> slices;
    for (int64_t first = 0; first < rows.count; first += group) {
      const RowOrder some =
          rows.Slice(first, std::min(group, rows.count - first));
      MF_RETURN_IF_ERROR(FindSlices(some, slices));
      const FieldPointers to = layout().Advanced(out, first);
      MF_RETURN_IF_ERROR(
          WriteList(0, slices, some.count, to[kInputs], to[kTargets], scratch));
      for (size_t list = 1; kPositions + list < to.size(); ++list) {
        MF_RETURN_IF_ERROR(WriteList(list, slices, some.count, nullptr,
                                     to[kPositions + list], scratch));
      }
      std::span<const ListSlice> rest = slices;
      for (int64_t row = 0; row < some.count; ++row) {
        const FieldPointers one = layout().Advanced(to, row);
        rest = NumberPieces(rest, samples_.length,
                            reinterpret_cast<int32_t*>(one[kSegments]),
                            reinterpret_cast<int32_t*>(one[kPositions]));
      }
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& reads) const override {
    std::vector<ListSlice> slices;
    if (!FindSlices(rows, slices).ok()) return;
    for (size_t list = 0; kPositions + list < fields.size(); ++list) {
      if (list == 0 ? fields[kInputs] || fields[kTargets]
                    : fields[kPositions + list])
        samples_.documents->ListReads(list, slices, reads);
    }
  }

  std::string SourceLocation(int64_t row) const override {
    std::vector<ListSlice> slices;
    if (!FindSlices(RowOrder::Run(row, 1), slices).ok()) return {};
    return samples_.documents->Location(slices);
  }

 private:
  absl::Status FindSlices(const RowOrder& rows,
                          std::vector<ListSlice>& slices) const {
    std::vector<std::pair<const SampleOrder*, SampleOrder::Place>> starts;
    starts.reserve(rows.count);
    for (int64_t i = 0; i < rows.count; ++i) {
      const auto [corpus, sample] = samples_.blend != nullptr
                                        ? (*samples_.blend)[rows[i]]
                                        : BlendOrder::Choice{0, rows[i]};
      const SampleOrder& order = samples_.orders[corpus];
      if (sample >= order.size())
        return absl::OutOfRangeError(
            Concat(samples_.documents->name_of(corpus),
                   ": the blend takes more than "
                   "its ",
                   order.size(), " samples, which Megatron refuses too"));
      starts.emplace_back(&order, order.StartOf(sample));
    }
    for (const auto& [order, start] : starts) order->PrefetchLengths(start);
    slices.clear();
    for (const auto& [order, start] : starts)
      order->AppendSlices(start, slices);
    return absl::OkStatus();
  }

  // Each sample's items but its last go to `early`, and all but its first to
  // `late`. Either may be null.
  absl::Status WriteList(size_t list, std::span<const ListSlice> slices,
                         int64_t samples, std::byte* early, std::byte* late,
                         Scratch& scratch) const {
    if (early == nullptr && late == nullptr) return absl::OkStatus();
    const int64_t width = DTypeSize(samples_.documents->spec()[list].dtype);
    const int64_t bytes = samples_.length * width;
    scratch.Reuse();
    MF_ASSIGN_OR_RETURN(std::byte* const items,
                        scratch.Take(samples * (bytes + width)));
    MF_RETURN_IF_ERROR(
        samples_.documents->Copy(list, slices, items, scratch.pool()));
    for (int64_t i = 0; i < samples; ++i) {
      const std::byte* const sample = items + i * (bytes + width);
      if (early != nullptr) std::memcpy(early + i * bytes, sample, bytes);
      if (late != nullptr) std::memcpy(late + i * bytes, sample + width, bytes);
    }
    return absl::OkStatus();
  }

  const MegatronSamples samples_;
};

}  // namespace

absl::StatusOr<TablePtr> MakeSampleTable(MegatronSamples samples) {
  ElementSpec spec;
  for (const char* const name : {"inputs", "targets", "segments", "positions"})
    spec.push_back({name, DType::kInt32, {samples.length}});
  const ElementSpec& lists = samples.documents->spec();
  for (size_t i = 1; i < lists.size(); ++i) {
    if (std::ranges::count(spec, lists[i].name, &FieldSpec::name) > 0)
      return InvalidArgument(samples.documents->name_of(0), ": its list '",
                             lists[i].name, "' has the name of another field");
    spec.push_back({lists[i].name, lists[i].dtype, {samples.length}});
  }
  return std::make_shared<SampleTable>(std::move(spec), std::move(samples));
}

}  // namespace mirrorfeed::internal
