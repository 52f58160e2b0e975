#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/paths/gather_launch.h"
#include "strategy/src/paths/paths.h"

namespace mirrorfeed::internal {
namespace {

// The kernel's source is the slot's own staged rows.
class DeviceOpsLauncher final : public Launcher {
 public:
  explicit DeviceOpsLauncher(const GatherLaunch& launch) : launch_(launch) {}

  absl::Status Prepare(FieldWork& work) override {
    launch_.Begin(work.buffers, std::ssize(work.shares));
    if (!work.shares.empty()) launch_.set_source(work.shares[0].rows.device);
    int64_t next_row = 0;
    for (const PlacedShare& placed : work.shares) {
      launch_.Add({RowOrder::Run(next_row, placed.share.count),
                   placed.share.padded, placed.tensor.device});
      next_row += placed.share.count;
    }
    return absl::OkStatus();
  }

  absl::Status Enqueue(FieldWork& /*work*/) override {
    return launch_.Enqueue();
  }

 private:
  GatherLaunch launch_;
};

class DeviceOpsPath final : public DeliveryPath {
 public:
  DeviceOpsPath(size_t field, const FieldSpec& batch, std::vector<OwnedOp> ops)
      : DeliveryPath(field,
                     {.region = Region::kDevice, .has_contiguous_rows = true}),
        row_(batch.shape.Row()),
        result_row_bytes_(FieldBytes(batch.dtype, row_)),
        ops_(std::move(ops)) {}

  ShareLayout LayOut(const StepShape& shape, const Share& share,
                     int /*core*/) const override {
    return {.rows = RowsIn(Region::kStaged, shape, share.count),
            .tensor = {{Region::kDevice,
                        SaturatingMultiply(share.padded, result_row_bytes_)}},
            .argument_bytes = GatherLaunch::kPieceBytes};
  }

  absl::StatusOr<Launchers> Start(
      const Properties& /*steps*/,
      std::span<FeedDevice> devices) const override {
    Launchers launchers;
    for (FeedDevice& device : devices) {
      MF_ASSIGN_OR_RETURN(
          const GatherLaunch launch,
          Annotate(kResidentSource,
                   GatherLaunch::Create(device, ops_[0].op.from, row_, ops_)));
      launchers.push_back(std::make_unique<DeviceOpsLauncher>(launch));
    }
    return launchers;
  }

 private:
  const Shape row_;
  const int64_t result_row_bytes_;
  const std::vector<OwnedOp> ops_;
};

}  // namespace

PathPtr MakeDeviceOpsPath(size_t field, const FieldSpec& batch,
                          std::vector<OwnedOp> ops) {
  return std::make_shared<DeviceOpsPath>(field, batch, std::move(ops));
}

}  // namespace mirrorfeed::internal
