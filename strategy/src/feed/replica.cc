// One replica's view of a step.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/step.h"
#include "strategy/src/delivery/cu_seqlens.h"
#include "strategy/src/feed/feed_state.h"

namespace mirrorfeed {

using internal::InvalidArgument;

Replica::Replica(const internal::Ring& ring, const internal::Slot& slot,
                 int64_t step, int index, int core)
    : ring_(&ring), slot_(&slot), step_(step), index_(index), core_(core) {
  const internal::Share share = ring.plan().ShareOf(index, slot.steps[step]);
  rows_ = share.count;
  padded_rows_ = share.padded;
}

int Replica::device() const { return back_end().info().ordinal; }

CUstream_st* Replica::stream() const { return queue().handle(); }

absl::StatusOr<TensorView> Replica::Field(std::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t field, Find(name));
  return View(field, GoesToDevice(field));
}

absl::StatusOr<std::optional<Tile>> Replica::TileOf(
    std::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t field,
                      FindField(ring_->plan().tensors, name));
  if (RouteOf(field).traits().has_tiles) return TensorOfCore(field).tile;
  const internal::StepShape& shape = slot_->steps[step_];
  const int64_t rows = ring_->plan().ShareOf(index_, shape).padded;
  const Shape& row = ring_->plan().DeliveredRow(shape, field);
  return OpSharding().TileOf(shape.has_row_axis ? row.Stacked(rows) : row, 0);
}

absl::StatusOr<TensorView> Replica::HostField(std::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t field, Find(name));
  if (!RouteOf(field).to_host) {
    return InvalidArgument("field '", name,
                           "' goes only to the device; name it in "
                           "FeedOptions::destinations");
  }
  return View(field, /*on_device=*/false);
}

std::span<const std::string> Replica::sources() const {
  if (!ring_->plan().options.row_sources) return {};
  const std::span<const std::string> all =
      slot_->row_sources[step_ * ring_->strategy().replicas() + index_];
  return all.subspan(std::min(first_, std::ssize(all)), rows_);
}

Replica Replica::Slice(int64_t first, int64_t count) const {
  Replica slice = *this;
  if (!slot_->steps[step_].has_row_axis) return slice;
  slice.is_slice_ = true;
  first = std::clamp<int64_t>(first, 0, padded_rows_);
  slice.first_ += first;
  slice.padded_rows_ = std::clamp<int64_t>(count, 0, padded_rows_ - first);
  slice.rows_ = std::clamp<int64_t>(rows_ - first, 0, slice.padded_rows_);
  return slice;
}

absl::Status Replica::CopyTo(std::string_view name, void* destination,
                             int64_t capacity) const {
  MF_ASSIGN_OR_RETURN(const size_t field, Find(name));
  if (!GoesToDevice(field)) {
    return InvalidArgument("field '", name, "' goes only to the host");
  }
  const TensorView view = View(field, /*on_device=*/true);
  if (view.byte_size() > capacity) {
    return InvalidArgument("field '", name, "' has ", view.byte_size(),
                           " bytes, but the destination only ", capacity);
  }
  if (view.byte_size() == 0) return absl::OkStatus();
  return queue().Copy(destination, view.bytes(), view.byte_size());
}

absl::StatusOr<Tensor> Replica::Read(std::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t field, Find(name));
  const bool on_device = GoesToDevice(field);
  const TensorView view = View(field, on_device);
  if (view.dtype() == DType::kString) {
    const auto texts = view.values<std::string_view>();
    return Tensor::Own(std::vector<std::string>(texts.begin(), texts.end()),
                       view.shape());
  }
  return Tensor::Create(
      view.dtype(), view.shape(), [&](const MutableTensorView& copy) {
        if (!on_device) {
          std::memcpy(copy.bytes(), view.bytes(), view.byte_size());
          return absl::OkStatus();
        }
        MF_RETURN_IF_ERROR(ring_->strategy().abort_signal.process().Check());
        MF_RETURN_IF_ERROR(queue().Synchronize());
        return back_end().ReadBack(copy.bytes(), view.bytes(),
                                   view.byte_size());
      });
}

absl::Status Replica::Enqueue(std::function<void()> work) const {
  return queue().Call(std::move(work));
}

bool Replica::should_copy_exports() const {
  return ring_->should_copy_exports();
}

absl::StatusOr<std::shared_ptr<const std::byte>> Replica::CopyOut(
    const TensorView& view, bool on_gpu) const {
  const int64_t bytes = view.byte_size();
  if (!on_gpu) {
    MF_ASSIGN_OR_RETURN(internal::Buffer buffer, internal::AllocateHost(bytes));
    std::copy_n(view.bytes(), bytes, buffer.data());
    const auto owner = std::make_shared<internal::Buffer>(std::move(buffer));
    return std::shared_ptr<const std::byte>(owner, owner->data());
  }
  const auto& strategy = ring_->plan().strategy;
  MF_RETURN_IF_ERROR(strategy->abort_signal.process().Check());
  internal::CachingAllocator& allocator =
      *strategy->replica_cores[replica_core()].allocator;
  MF_ASSIGN_OR_RETURN(std::byte* const data, allocator.Allocate(bytes));
  // The strategy has the allocator and the stream.
  std::shared_ptr<const std::byte> copy(
      data, [strategy, &allocator](std::byte* memory) {
        if (!strategy->is_forked()) allocator.Free(memory);
      });
  if (bytes > 0) MF_RETURN_IF_ERROR(queue().Copy(data, view.bytes(), bytes));
  return copy;
}

internal::Device& Replica::back_end() const {
  return ring_->strategy().DeviceOf(replica_core());
}

internal::Stream& Replica::queue() const {
  return *ring_->strategy().replica_cores[replica_core()].stream;
}

int Replica::replica_core() const {
  return ring_->strategy().ReplicaCoreIndex(index_, core_);
}

absl::StatusOr<size_t> Replica::Find(std::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t field,
                      FindField(ring_->plan().tensors, name));
  const internal::Route& route = RouteOf(field);
  if (!route.traits().has_tiles) return field;
  if (ring_->plan().IsCuSeqlens(field)) {
    if (internal::CuSeqlens(ring_->plan(), *slot_, step_, index_)
            .Find(first_, padded_rows_))
      return field;
    return InvalidArgument("a slice of ", padded_rows_, " rows from row ",
                           first_,
                           " on has no cu_seqlens; set micro_batch_size, and "
                           "slice by that");
  }
  const std::optional<Tile>& tile = TensorOfCore(field).tile;
  if (!tile)
    return InvalidArgument("core ", core_, " does not hold field '", name,
                           "', which is ", route.sharding.ToString());
  const bool cuts_rows = route.sharding.kind() == OpSharding::Kind::kTiled &&
                         route.sharding.grid().tiles[0] > 1;
  const size_t keep_rows = route.is_cut() ? 1 : 0;
  if (is_slice_ && (cuts_rows || route.per_replica.size() > keep_rows)) {
    return InvalidArgument("a slice has no field '", name,
                           "', whose first axis is not the replica's rows");
  }
  return field;
}

const internal::Route& Replica::RouteOf(size_t field) const {
  return ring_->plan().RouteOf(field);
}

bool Replica::GoesToDevice(size_t field) const {
  return RouteOf(field).to_device;
}

const internal::CoreTensor& Replica::TensorOfCore(size_t field) const {
  return slot_->core_tensors[ring_->plan().CoreTensorIndex(
      step_, replica_core(), field)];
}

TensorView Replica::View(size_t field, bool on_device) const {
  const internal::PhysicalPlan& plan = ring_->plan();
  const internal::StepShape& shape = slot_->steps[step_];
  const auto side =
      on_device ? &internal::Address::device : &internal::Address::host;
  const internal::Route& route = RouteOf(field);
  if (!route.traits().has_tiles) {
    const size_t share = step_ * ring_->strategy().replicas() + index_;
    const Shape& row = plan.DeliveredRow(shape, field);
    const DType dtype = plan.tensors[field].dtype;
    std::byte* const first =
        slot_->addresses[share * shape.row->field_count() + field].*side;
    return {dtype, shape.has_row_axis ? row.Stacked(padded_rows_) : row,
            first_ == 0 ? first
                        : first + first_ * internal::FieldBytes(dtype, row)};
  }
  const internal::CoreTensor& held = TensorOfCore(field);
  if (plan.IsCuSeqlens(field)) {
    const internal::CuSeqlens values(plan, *slot_, step_, index_);
    return {held.dtype,
            {values.Sequences(first_, padded_rows_) + 1},
            held.address.*side + values.Find(first_, padded_rows_).value_or(0) *
                                     sizeof(int32_t)};
  }
  Shape dims = held.tile.value_or(Tile()).shape;
  const bool is_offsets = field >= plan.routes.size();
  if (!is_slice_ || (route.is_ragged && !is_offsets))
    return {held.dtype, dims, held.address.*side};
  const int64_t per_row =
      is_offsets ? shape.ItemsPerRow(plan.FieldOf(field)) : 1;
  dims[0] = padded_rows_ * per_row + (is_offsets ? 1 : 0);
  return {held.dtype, dims,
          held.address.*side +
              first_ * per_row * internal::FieldBytes(held.dtype, dims.Row())};
}

}  // namespace mirrorfeed
