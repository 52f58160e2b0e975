#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/feed_context.h"
#include "base/interface/trace_scope.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/scratch.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/tables/row_writer.h"

namespace mirrorfeed {
namespace internal {
namespace {

class IndexedTable final : public Table {
 public:
  IndexedTable(LayoutPtr layout, const std::string& arguments,
               IndexedReader read)
      : Table(std::move(layout)),
        label_(Concat("stage 1, Indexed(", arguments, ")")),
        read_(std::move(read)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    if (!WantsAny(out)) return absl::OkStatus();
    const TraceScope reading(label_, FeedContext::MeterFor(label_));
    Scratch scratch(arena.pool());
    MF_ASSIGN_OR_RETURN(const FieldPointers all,
                        scratch.Complete(out, layout(), rows.count));
    RowWriter row_writer(rules_, all, rows.count, arena);
    for (int64_t i = 0; i < rows.count; ++i) {
      absl::Status status =
          CatchExceptions([&] { return read_(rows[i], row_writer.Next()); });
      if (status.ok()) status = row_writer.CheckWritten();
      if (!status.ok()) {
        return Annotate(Concat("stage 1, Indexed, at index ", rows[i]), status);
      }
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& /*rows*/, const FieldMask& /*fields*/,
                 ReadList& list) const override {
    list.is_costly = true;
  }

 private:
  std::string label_;
  IndexedReader read_;
  OutputRules rules_{shared_layout()};
};

std::string ReaderArguments(int64_t count, const std::string& name) {
  return Concat(name, name.empty() ? "" : ", ", count);
}

absl::StatusOr<SourceRows> IndexedRows(ElementSpec spec, int64_t count,
                                       IndexedReader read,
                                       const std::string& name) {
  MF_RETURN_IF_ERROR(ValidateDeclaredSpec(spec));
  if (count < 0) return InvalidArgument("count must not be negative");
  if (read == nullptr) return InvalidArgument("the reader is null");
  return SourceRows{.table = std::make_shared<IndexedTable>(
                        Layout::Make(std::move(spec)),
                        ReaderArguments(count, name), std::move(read)),
                    .count = count,
                    .may_fail = true,
                    .workload = {.costly = true},
                    .signature = std::to_string(count),
                    .user_given_name = name};
}

}  // namespace
}  // namespace internal

Dataset FromIndexed(ElementSpec spec, int64_t count, IndexedReader read,
                    const ReaderOptions& options) {
  return internal::TableSource(
      "Indexed", internal::ReaderArguments(count, options.name),
      internal::IndexedRows(std::move(spec), count, std::move(read),
                            options.name));
}

}  // namespace mirrorfeed
