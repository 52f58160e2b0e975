#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "base/src/client.h"
#include "base/src/doing.h"
#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/sources/table_source.h"
#include "runtime/src/tables/outlet.h"
#include "runtime/src/tables/scratch.h"
#include "runtime/src/tables/specs.h"

namespace mirrorfeed {
namespace internal {
namespace {

class IndexedTable final : public Table {
 public:
  IndexedTable(LayoutPtr layout, int64_t count, IndexedReader read)
      : Table(std::move(layout)),
        label_(Concat("stage 1, Indexed(", count, ")")),
        read_(std::move(read)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    if (!WantsAny(out)) return absl::OkStatus();
    const Doing reading(label_, Client::MeterFor(label_));
    Scratch scratch;
    MF_ASSIGN_OR_RETURN(const FieldPointers all,
                        scratch.Complete(out, layout(), rows.count));
    Outlet outlet(layout(), all, arena);
    for (int64_t i = 0; i < rows.count; ++i) {
      const absl::Status status =
          CatchExceptions([&] { return read_(rows[i], outlet.Next()); });
      if (!status.ok()) {
        return Within(Concat("stage 1, Indexed, at index ", rows[i]), status);
      }
    }
    return absl::OkStatus();
  }

 private:
  std::string label_;
  IndexedReader read_;
};

absl::StatusOr<SourceRows> IndexedRows(ElementSpec spec, int64_t count,
                                       IndexedReader read) {
  MF_RETURN_IF_ERROR(ValidateDeclaredSpec(spec));
  if (count < 0) return InvalidArgument("count must not be negative");
  if (read == nullptr) return InvalidArgument("the reader is null");
  return SourceRows{.table = std::make_shared<IndexedTable>(
                        Layout::Make(std::move(spec)), count, std::move(read)),
                    .count = count,
                    .may_fail = true,
                    .workload = {.costly = true}};
}

}  // namespace
}  // namespace internal

Dataset FromIndexed(ElementSpec spec, int64_t count, IndexedReader read) {
  return internal::TableSource(
      "Indexed", std::to_string(count),
      internal::IndexedRows(std::move(spec), count, std::move(read)));
}

}  // namespace mirrorfeed
