#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/paths/paths.h"

namespace mirrorfeed::internal {
namespace {

// Shows an operator the rows of a slot.
class BatchInSlot final : public OperatorBatch {
 public:
  explicit BatchInSlot(FieldWork& work) : work_(work) {
    shares_.reserve(work.shares.size());
    for (const PlacedShare& placed : work.shares)
      shares_.push_back({placed.rows.host, placed.share.count,
                         placed.tensor.device, placed.share.padded});
  }

  std::span<const OperatorShare> shares() const override { return shares_; }

  bool IsWanted(size_t share) const override {
    return !work_.failure || work_.shares[share].step < work_.failure->step;
  }

  void Fail(size_t share, int64_t row, const absl::Status& error) override {
    if (!IsWanted(share)) return;
    const PlacedShare& placed = work_.shares[share];
    work_.failure = {placed.step, Annotate(SourceLocation(placed, row), error)};
  }

 private:
  std::string SourceLocation(const PlacedShare& placed, int64_t row) const {
    const int64_t in_step = placed.share.first + row;
    std::string location;
    if (placed.first_row) {
      const auto [segment, offset] =
          work_.rows.Locate(*placed.first_row + in_step);
      location = segment->table->SourceLocation(segment->rows[offset]);
    }
    return location.empty() ? Concat("row ", in_step) : location;
  }

  FieldWork& work_;
  std::vector<OperatorShare> shares_;
};

class OperatorLauncher final : public Launcher {
 public:
  explicit OperatorLauncher(std::unique_ptr<OperatorRunner> runner)
      : runner_(std::move(runner)) {}

  absl::Status Enqueue(FieldWork& work) override {
    BatchInSlot batch(work);
    return runner_->Enqueue(batch);
  }

 private:
  const std::unique_ptr<OperatorRunner> runner_;
};

class OperatorPath final : public DeliveryPath {
 public:
  OperatorPath(size_t field, const FieldSpec& batch,
               std::shared_ptr<const DeviceOperator> device_operator)
      : DeliveryPath(field, {.region = Region::kDevice,
                             .delivered_row = batch.shape.Row(),
                             .device_operator = std::move(device_operator)}),
        result_row_bytes_(FieldBytes(batch.dtype, batch.shape.Row())) {}

  ShareLayout LayOut(const StepShape& shape, const Share& share,
                     int /*core*/) const override {
    return {.rows = RowsIn(Region::kHost, shape, share.count),
            .tensor = {{Region::kDevice,
                        SaturatingMultiply(share.padded, result_row_bytes_)}}};
  }

  absl::StatusOr<Launchers> Start(
      const Properties& /*steps*/,
      std::span<FeedDevice> devices) const override {
    Launchers launchers;
    for (FeedDevice& device : devices) {
      const auto upload = [&device](std::span<const std::byte> data) {
        return device.Upload(data);
      };
      MF_ASSIGN_OR_RETURN(auto runner,
                          traits().device_operator->Start(
                              {device.allocator(), device.stream(), upload}));
      launchers.push_back(
          std::make_unique<OperatorLauncher>(std::move(runner)));
    }
    return launchers;
  }

 private:
  const int64_t result_row_bytes_;
};

}  // namespace

PathPtr MakeOperatorPath(
    size_t field, const FieldSpec& batch,
    std::shared_ptr<const DeviceOperator> device_operator) {
  return std::make_shared<OperatorPath>(field, batch,
                                        std::move(device_operator));
}

}  // namespace mirrorfeed::internal
