#include "runtime/src/functions/map_table.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "base/interface/urls.h"
#include "io/interface/read_list.h"
#include "kernels/interface/byte_table.h"
#include "kernels/interface/normalize_bytes.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/scratch.h"
#include "runtime/src/sources/range.h"
#include "runtime/src/tables/selected_table.h"

namespace mirrorfeed::internal {
namespace {

// Arguments gathered at a time: few enough to be in the cache when they are
// read.
constexpr int64_t kTileBytes = int64_t{16} << 10;
constexpr int64_t kIndirectTileBytes = int64_t{256} << 10;
constexpr int64_t kFirstIndirectTile = 4;
// From this size on, a call for each row costs less than gathering them first.
constexpr int64_t kLargeArgument = 512;

// A power of two, so that each tile's results start at a cache line.
int64_t RowsInTile(int64_t row_bytes) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(
      CeilDivide(kTileBytes, std::max<int64_t>(row_bytes, 1))));
}

class MapTable final : public Table {
 public:
  MapTable(std::shared_ptr<const BoundMap> map, TablePtr input)
      : Table(map->output),
        map_(std::move(map)),
        input_(std::move(input)),
        folded_(FoldIntoRange(*input_, map_->binding.ops)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    if (keeps_bytes()) return input_->Write(rows, out, arena);
    const TraceScope mapping(map_->label, map_->meter);
    if (folded_ != nullptr) return folded_->Write(rows, out, arena);
    const int64_t tile =
        map_->is_vectorized ? RowsInTile(map_->input->total_bytes()) : 1;
    if (map_->absorbs) return WriteAndForget(rows, tile, out, arena.pool());
    if (const Places places = PlacesOfLargeArguments(rows, out);
        !places.empty())
      return WriteFrom(places, rows, out, arena);
    Scratch scratch(arena.pool());
    for (int64_t first = 0; first < rows.count; first += tile) {
      MF_RETURN_IF_ERROR(
          WriteTile(rows.Slice(first, std::min(tile, rows.count - first)),
                    layout().Advanced(out, first), arena, scratch));
    }
    return absl::OkStatus();
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    return keeps_bytes() ? input_->Peek(field, rows) : nullptr;
  }

  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const override {
    return keeps_bytes() && input_->VisitLists(field, rows, visit);
  }

  bool can_split() const override {
    return map_->for_rows != nullptr && input_->can_split();
  }

  void Split(const RowOrder& rows, Block& out) const override {
    Block unmapped;
    input_->Split(rows, unmapped);
    out.AppendThrough(unmapped, [this](const TablePtr& table) {
      return MakeMapTable(map_->for_rows, table);
    });
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    Block unmapped;
    MF_RETURN_IF_ERROR(input_->Compact(rows, pool, unmapped));
    out.AppendThrough(unmapped, [this](const TablePtr& table) {
      return std::make_shared<MapTable>(map_, table);
    });
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    if (keeps_bytes()) return input_->ListReads(rows, fields, list);
    const bool runs = Runs(fields);
    input_->ListReads(rows, InputFields(fields, runs), list);
    if (runs && map_->binding.reads_file) ListFiles(rows, list);
    list.is_costly |= runs && map_->is_costly;
  }

  void AddSiblings(FieldMask& fields) const override {
    if (keeps_bytes()) return input_->AddSiblings(fields);
    FieldMask given = InputFields(fields, Runs(fields));
    input_->AddSiblings(given);
    // An argument that is computed anyway would be lost if the function waited.
    const bool has_argument =
        std::ranges::count(std::span(given).subspan(map_->first, map_->reads),
                           true) > 0;
    fields = map_->Replace(
        given, FieldMask(map_->results->field_count(), has_argument));
  }

  std::string SourceLocation(int64_t row) const override {
    if (!map_->binding.reads_file) return input_->SourceLocation(row);
    std::string_view path;
    FieldPointers out(map_->input->field_count());
    out[map_->first] = reinterpret_cast<std::byte*>(&path);
    Arena arena(*MemoryPool::Unlimited());
    // An element may be made of several files, as an image and its mask are.
    std::string earlier = input_->SourceLocation(row);
    if (!input_->Write(RowOrder::Run(row, 1), out, arena).ok()) return earlier;
    return Concat(earlier, earlier.empty() ? "" : ", ", Printable(path));
  }

  const Table& origin() const override { return input_->origin(); }

 private:
  using Places = std::vector<const std::byte*>;

  bool keeps_bytes() const { return map_->binding.run == nullptr; }

  Outputs ResultsIn(Outputs out) const {
    return out.subspan(map_->first, map_->results->field_count());
  }

  // Whether any of those fields is a result.
  bool Runs(const FieldMask& fields) const {
    return std::ranges::count(std::span(fields).subspan(
                                  map_->first, map_->results->field_count()),
                              true) > 0;
  }

  // Those that pass through to `fields`, and perhaps the arguments.
  FieldMask InputFields(const FieldMask& fields, bool arguments) const {
    const bool* const results = fields.data() + map_->first;
    FieldMask given(fields.data(), results);
    given.insert(given.end(), map_->reads, arguments);
    given.insert(given.end(), results + map_->results->field_count(),
                 fields.data() + fields.size());
    return given;
  }

  // The paths are worked out twice, so only if that is quick.
  void ListFiles(const RowOrder& rows, ReadList& list) const {
    std::vector<std::string_view> paths(rows.count);
    FieldPointers out(map_->input->field_count());
    out[map_->first] = reinterpret_cast<std::byte*>(paths.data());
    ReadList for_paths;
    input_->ListReads(rows, FieldsOf(out), for_paths);
    Arena arena(*MemoryPool::Unlimited());
    if (for_paths.is_costly || !for_paths.unmapped.empty() ||
        !for_paths.chunks.empty() ||
        !CatchExceptions([&] { return input_->Write(rows, out, arena); }).ok())
      return;
    for (const std::string_view path : paths)
      list.AddWhole({ResolvePath(map_->binding.folder, path)});
  }

  // The fields that pass through go straight to their places.
  FieldPointers PassedThrough(Outputs out) const {
    const Outputs results = ResultsIn(out);
    FieldPointers passed(out.data(), results.data());
    passed.resize(map_->first + map_->reads);
    passed.insert(passed.end(), results.end(), out.end());
    return passed;
  }

  // Where each row's one argument lies, if all are scattered in memory.
  Places PlacesOfLargeArguments(const RowOrder& rows, Outputs out) const {
    if (map_->reads != 1 || rows.is_run() ||
        map_->input->bytes(map_->first) < kLargeArgument ||
        std::ranges::count(ResultsIn(out), nullptr) > 0) {
      return {};
    }
    std::vector<int64_t> numbers(rows.count);
    rows.Expand(numbers.data());
    Places places(rows.count);
    // The rows of one array need not be asked for one by one.
    const auto [low, high] = std::ranges::minmax(numbers);
    if (const std::byte* const lowest =
            input_->Peek(map_->first, RowOrder::Run(low, high - low + 1))) {
      const int64_t bytes = map_->input->bytes(map_->first);
      for (int64_t i = 0; i < rows.count; ++i)
        places[i] = lowest + (numbers[i] - low) * bytes;
      return places;
    }
    RowOrder row = RowOrder::Run(0, 1);
    for (int64_t i = 0; i < rows.count; ++i) {
      row.positions.start = numbers[i];
      places[i] = input_->Peek(map_->first, row);
      if (places[i] == nullptr) return {};
    }
    return places;
  }

  // Later rows come from memory while the function runs, which a gather
  // beforehand would have to wait for.
  absl::Status WriteFrom(const Places& places, const RowOrder& rows,
                         Outputs out, Arena& arena) const {
    if (const FieldPointers passed = PassedThrough(out); WantsAny(passed))
      MF_RETURN_IF_ERROR(input_->Write(rows, passed, arena));
    const int64_t bytes = map_->input->bytes(map_->first);
    const bool is_dense = !IsIndirect(map_->input->spec());
    if (is_dense && map_->binding.byte_table != nullptr) {
      map_->binding.byte_table->ApplyToRows(places, bytes, out[map_->first]);
      return absl::OkStatus();
    }
    const std::vector<OwnedOp>& ops = map_->binding.ops;
    const bool is_one_op = is_dense && ops.size() == 1;
    if (is_one_op &&
        TryNormalizeBytes(ops[0].op, places, bytes, out[map_->first]))
      return absl::OkStatus();
    const int64_t ahead = std::min(rows.count, RowsAhead(bytes) / 2);
    for (int64_t i = 0; i < ahead; ++i) PrefetchRow(places[i], bytes);
    FieldPointers results = map_->results->Advanced(ResultsIn(out), 0);
    const int64_t values = ops.empty() ? 0 : bytes / DTypeSize(ops[0].op.from);
    for (int64_t i = 0; i < rows.count; ++i) {
      if (i + ahead < rows.count) PrefetchRow(places[i + ahead], bytes);
      // One operation, such as a cast, is spared three calls a row.
      if (is_one_op) {
        ApplyOp(ops[0].op, places[i], values, results[0]);
      } else {
        MF_RETURN_IF_ERROR(map_->Run({1, {&places[i], 1}, results, arena}));
      }
      for (size_t field = 0; field < results.size(); ++field)
        results[field] += map_->results->bytes(field);
    }
    return absl::OkStatus();
  }

  // What the arguments point to, such as a file's content, may be far larger
  // than they are. So it goes after each tile, and tiles are sized by it.
  absl::Status WriteAndForget(const RowOrder& rows, int64_t largest_tile,
                              Outputs out, MemoryPool& pool) const {
    int64_t tile = std::min(kFirstIndirectTile, largest_tile);
    Scratch scratch(pool);
    for (int64_t first = 0; first < rows.count;) {
      const int64_t count = std::min(tile, rows.count - first);
      Arena arena(pool);
      MF_RETURN_IF_ERROR(WriteTile(rows.Slice(first, count),
                                   layout().Advanced(out, first), arena,
                                   scratch));
      first += count;
      tile = std::min(largest_tile,
                      CeilDivide(kIndirectTileBytes, arena.used() / count + 1));
    }
    return absl::OkStatus();
  }

  absl::Status WriteTile(const RowOrder& rows, Outputs out, Arena& arena,
                         Scratch& scratch) const {
    const Outputs results = ResultsIn(out);
    FieldPointers fetched = PassedThrough(out);
    if (!WantsAny(results)) return input_->Write(rows, fetched, arena);

    scratch.Reuse();
    absl::InlinedVector<const std::byte*, 8> arguments;
    for (size_t field = map_->first; arguments.size() < map_->reads; ++field) {
      const std::byte* in_place = input_->Peek(field, rows);
      if (in_place == nullptr) {
        MF_ASSIGN_OR_RETURN(
            fetched[field],
            scratch.Take(rows.count * map_->input->bytes(field)));
      }
      arguments.push_back(in_place != nullptr ? in_place : fetched[field]);
    }
    if (WantsAny(fetched)) {
      MF_RETURN_IF_ERROR(input_->Write(rows, fetched, arena));
    }
    MF_ASSIGN_OR_RETURN(const FieldPointers all_results,
                        scratch.Complete(results, *map_->results, rows.count));
    const absl::Status status =
        map_->Run({rows.count, arguments, all_results, arena});
    // A failure is located by writing single rows.
    const std::string place =
        status.ok() || rows.count > 1 ? "" : input_->SourceLocation(rows[0]);
    return place.empty() ? status : Annotate(place, status);
  }

  std::shared_ptr<const BoundMap> map_;
  TablePtr input_;
  // Null, or a quicker way to the same rows.
  TablePtr folded_;
};

}  // namespace

TablePtr MakeMapTable(std::shared_ptr<const BoundMap> map, TablePtr input) {
  if (!map->order.empty())
    input = MakeSelectedTable(map->order, std::move(input));
  return std::make_shared<MapTable>(std::move(map), std::move(input));
}

}  // namespace mirrorfeed::internal
