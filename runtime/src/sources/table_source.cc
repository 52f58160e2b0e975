#include "runtime/src/sources/table_source.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/src/checksum.h"
#include "base/src/errors.h"
#include "runtime/src/graph/cursor.h"

namespace mirrorfeed::internal {
namespace {

class TableCursor final : public Cursor {
 public:
  explicit TableCursor(const SourceRows& rows) : rows_(rows) {}

  void Open() override { next_ = 0; }

  Progress Advance(int64_t count, Block* out) override {
    count = std::min(count, rows_.count - next_);
    if (out != nullptr) out->Append({rows_.table, RowOrder::Run(next_, count)});
    next_ += count;
    return {count};
  }

  absl::Status Drain() override { return absl::OkStatus(); }

  void Save(State& state) const override { state.Write(next_); }

  absl::Status Restore(StateReader& state) override {
    next_ = state.ReadInt();
    return absl::OkStatus();
  }

 private:
  const SourceRows& rows_;
  int64_t next_ = 0;
};

class TableStage final : public Stage {
 public:
  TableStage(std::string name, std::string arguments,
             absl::StatusOr<SourceRows> rows)
      : name_(std::move(name)),
        arguments_(std::move(arguments)),
        rows_(std::move(rows)) {}

  std::string name() const override { return name_; }
  std::string arguments() const override { return arguments_; }
  std::string signature() const override {
    return rows_->signature.value_or(arguments_);
  }
  std::vector<std::string> files() const override { return rows_->files; }

  std::string sample() const override {
    if (rows_->arrays.empty()) return "";
    uint32_t checksum = 0;
    for (const auto& array : rows_->arrays)
      checksum = array->SampleChecksum(checksum);
    return Concat(" with the values ", ChecksumText(checksum));
  }

  absl::StatusOr<Properties> Infer(Inputs /*inputs*/) const override {
    MF_RETURN_IF_ERROR(rows_.status());
    return Properties{.spec = rows_->table->layout().spec(),
                      .cardinality = rows_->count,
                      .random_access = true,
                      .may_fail = rows_->may_fail,
                      .workload = rows_->workload,
                      .provenance = rows_->provenance};
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& /*node*/,
                                     RunContext& /*context*/) const override {
    return std::make_unique<TableCursor>(*rows_);
  }

 private:
  std::string name_;
  std::string arguments_;
  absl::StatusOr<SourceRows> rows_;
};

}  // namespace

StagePtr MakeTableStage(std::string name, std::string arguments,
                        absl::StatusOr<SourceRows> rows) {
  return std::make_shared<TableStage>(std::move(name), std::move(arguments),
                                      std::move(rows));
}

Dataset TableSource(std::string name, std::string arguments,
                    absl::StatusOr<SourceRows> rows) {
  return StartWith(
      MakeTableStage(std::move(name), std::move(arguments), std::move(rows)));
}

}  // namespace mirrorfeed::internal
