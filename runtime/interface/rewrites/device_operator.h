// A device operator finishes a field's last function on the device, so that a
// smaller form of each row is copied there. The function offers it through its
// FunctionRewrites. Decoding JPEG files on a GPU is one.

#ifndef MIRRORFEED_RUNTIME_REWRITES_DEVICE_OPERATOR_H_
#define MIRRORFEED_RUNTIME_REWRITES_DEVICE_OPERATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "devices/interface/device_allocator.h"
#include "runtime/interface/rewrites/last_function.h"

namespace mirrorfeed::internal {

// One replica's rows of one step.
struct OperatorShare {
  // In host memory: `rows` rows, as the host's part of the function made them.
  const std::byte* input = nullptr;
  int64_t rows = 0;
  // On the device: room for `padded_rows` results. Those past `rows` must
  // become zeros.
  std::byte* output = nullptr;
  int64_t padded_rows = 0;
};

// The rows of some steps, for one device. Their memory stays until the work
// that is queued for them is done.
class OperatorBatch {
 public:
  virtual ~OperatorBatch() = default;

  // In the order of their steps.
  virtual std::span<const OperatorShare> shares() const = 0;
  // False once its step, or an earlier one, has failed.
  virtual bool IsWanted(size_t share) const = 0;
  // Reports a bad row. The trainer gets the steps before it, and then `error`
  // with the place that the row came from.
  virtual void Fail(size_t share, int64_t row, const absl::Status& error) = 0;
};

// An operator on one device. One thread at a time calls it, while other threads
// call those of other devices.
class OperatorRunner {
 public:
  // The stream has finished its work by then, and may be gone.
  virtual ~OperatorRunner() = default;

  // Queues the work on its stream. An error ends the feed.
  virtual absl::Status Enqueue(OperatorBatch& batch) = 0;
};

// What a runner is started with.
struct OperatorContext {
  const DeviceAllocator& allocator;
  Stream& stream;
  // Copies constants to the device, where they stay while the stream lives.
  absl::FunctionRef<absl::StatusOr<const std::byte*>(
      std::span<const std::byte>)>
      upload;
};

// The device's part of one field's function. Immutable.
class DeviceOperator {
 public:
  virtual ~DeviceOperator() = default;

  // For `explain`: the rest of a sentence that starts "field 'NAME' ".
  virtual std::string Describe() const = 0;

  // A slot takes enough steps to give each device this many rows, if it can.
  virtual int64_t preferred_batch_rows() const { return 1; }
  // A warning, if batches of at most `rows` rows are too small.
  virtual std::optional<std::string> WarnOfBatchSize(int64_t /*rows*/) const {
    return std::nullopt;
  }

  virtual absl::StatusOr<std::unique_ptr<OperatorRunner>> Start(
      const OperatorContext& context) const = 0;
};

// A function, split into what the host still does and the rest.
struct OperatorSplit {
  Replacement on_host;
  std::shared_ptr<const DeviceOperator> on_device;
};

// One kind of operator. It has no state, and all functions that ask for that
// kind give the same object.
class DeviceOperatorFactory {
 public:
  virtual ~DeviceOperatorFactory() = default;

  // If users ask for this kind: for the warning that a function did so in vain.
  struct Request {
    std::string_view function_name;
    // What a pipeline must be like for Split to accept it.
    std::string_view requirements;
  };
  virtual std::optional<Request> request() const { return std::nullopt; }

  // Says why not, if it cannot run on that device.
  virtual absl::Status CheckAvailable(Device& device) const = 0;

  // `step` has a function that asks for this kind, and `map` is the map of it
  // that makes the field. `batch` is that field in a step, before `later_ops`,
  // which the operator must apply too. None if it cannot do all that.
  virtual absl::StatusOr<std::optional<OperatorSplit>> Split(
      MapStep step, const BoundMap& map, const FieldSpec& batch,
      std::span<const OwnedOp> later_ops) const = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_DEVICE_OPERATOR_H_
