#include "runtime/interface/tables/failed_table.h"

#include <algorithm>
#include <memory>
#include <typeinfo>
#include <utility>

namespace mirrorfeed::internal {
namespace {

class FailedTable final : public Table {
 public:
  FailedTable(LayoutPtr layout, absl::Status error)
      : Table(std::move(layout)), error_(std::move(error)) {}

  absl::Status Write(const RowOrder& /*rows*/, Outputs /*out*/,
                     Arena& /*arena*/) const override {
    return error_;
  }

  const absl::Status& error() const { return error_; }

 private:
  absl::Status error_;
};

}  // namespace

Segment FailedElements(ElementSpec spec, int64_t count, absl::Status error) {
  // Known shapes spare them an evaluation; nobody will see these.
  for (FieldSpec& field : spec) {
    std::ranges::replace(field.shape, kUnknownDim, int64_t{1});
  }
  return {std::make_shared<FailedTable>(Layout::Make(std::move(spec)),
                                        std::move(error)),
          RowOrder::Run(0, count)};
}

absl::Status FailureOf(const Table& table) {
  // A dynamic_cast that fails is much slower.
  return typeid(table) == typeid(FailedTable)
             ? static_cast<const FailedTable&>(table).error()
             : absl::OkStatus();
}

}  // namespace mirrorfeed::internal
