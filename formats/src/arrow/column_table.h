#ifndef MIRRORFEED_FORMATS_SRC_ARROW_COLUMN_TABLE_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_COLUMN_TABLE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "formats/src/columns/column_field.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Rows that lie in groups, such as Parquet's row groups or Arrow's batches.
class ColumnTable : public Table {
 public:
  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const final;

  // With the table, its count and its workload.
  SourceRows AsSource() const;

 protected:
  // `ends` has the row after each group, none of which is empty.
  ColumnTable(ColumnFieldsPtr fields, std::vector<int64_t> ends)
      : Table(Layout::Make(SpecOf(*fields))),
        fields_(std::move(fields)),
        ends_(std::move(ends)) {}

  const std::vector<ColumnField>& fields() const { return *fields_; }
  const std::vector<int64_t>& ends() const { return ends_; }
  int64_t StartOf(int64_t group) const {
    return group > 0 ? ends_[group - 1] : 0;
  }
  // It is quickest if `guess` is right.
  int64_t GroupOf(int64_t row, int64_t guess = 0) const;

  // `rows` count from the group's start. The caller adds the row to an error.
  virtual absl::Status WriteGroup(int64_t group, std::span<const int64_t> rows,
                                  Outputs out, Arena& arena) const = 0;

 private:
  // These use up `rows`.
  absl::Status WriteRuns(std::span<int64_t> rows, Outputs out,
                         Arena& arena) const;
  absl::Status WriteSorted(std::span<int64_t> rows, Outputs out,
                           Arena& arena) const;
  bool HasShortRuns(std::span<const int64_t> rows) const;

  const ColumnFieldsPtr fields_;
  const std::vector<int64_t> ends_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_COLUMN_TABLE_H_
