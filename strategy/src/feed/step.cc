#include "mirrorfeed/step.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "base/src/errors.h"
#include "strategy/src/feed/feed_state.h"
#include "strategy/src/feed/flatten.h"

namespace mirrorfeed {

using internal::InvalidArgument;

Replica::Replica(const internal::Ring& ring, const internal::Slot& slot,
                 int64_t step, int index)
    : ring_(&ring), slot_(&slot), step_(step), index_(index) {
  const internal::Share share =
      ring.blueprint().split.ShareOf(index, global_rows());
  rows_ = share.count;
  padded_rows_ = share.padded;
}

int Replica::device() const {
  return ring_->mirror().DeviceOf(index_).info().ordinal;
}

CUstream_st* Replica::stream() const { return queue().handle(); }

int64_t Replica::global_rows() const { return slot_->steps[step_].rows; }

absl::StatusOr<TensorView> Replica::Field(std::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t field, Find(name));
  return View(field, RouteOf(field).to_device);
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

Replica Replica::Slice(int64_t first, int64_t count) const {
  Replica slice = *this;
  if (!slot_->steps[step_].has_row_axis) return slice;
  first = std::clamp<int64_t>(first, 0, padded_rows_);
  slice.first_ += first;
  slice.padded_rows_ = std::clamp<int64_t>(count, 0, padded_rows_ - first);
  slice.rows_ = std::clamp<int64_t>(rows_ - first, 0, slice.padded_rows_);
  return slice;
}

absl::Status Replica::CopyTo(std::string_view name, void* destination,
                             int64_t capacity) const {
  MF_ASSIGN_OR_RETURN(const size_t field, Find(name));
  if (!RouteOf(field).to_device) {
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
  const bool on_device = RouteOf(field).to_device;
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
        MF_RETURN_IF_ERROR(queue().Synchronize());
        return ring_->mirror().DeviceOf(index_).ReadBack(
            copy.bytes(), view.bytes(), view.byte_size());
      });
}

absl::Status Replica::Enqueue(std::function<void()> work) const {
  return queue().Call(std::move(work));
}

internal::Stream& Replica::queue() const {
  return *ring_->mirror().replicas[index_].stream;
}

absl::StatusOr<size_t> Replica::Find(std::string_view name) const {
  return FindField(ring_->blueprint().tensors, name);
}

const internal::Route& Replica::RouteOf(size_t field) const {
  return ring_->blueprint().routes[ring_->blueprint().FieldOf(field)];
}

TensorView Replica::View(size_t field, bool on_device) const {
  const internal::StepShape& shape = slot_->steps[step_];
  const size_t share = step_ * ring_->mirror().replicas.size() + index_;
  const internal::Blueprint& blueprint = ring_->blueprint();
  const auto side =
      on_device ? &internal::Address::device : &internal::Address::host;
  const size_t own = blueprint.FieldOf(field);
  std::byte* const values =
      slot_->addresses[share * shape.row->field_count() + own].*side;
  const FieldSpec& row = shape.row->spec()[own];
  if (!blueprint.routes[own].is_flat) {
    return {row.dtype,
            shape.has_row_axis ? row.shape.Stacked(padded_rows_) : row.shape,
            values + first_ * shape.row->bytes(own)};
  }
  const std::vector<size_t>& flat = blueprint.flat_fields;
  const internal::FlatShare& flat_share =
      slot_->flat_shares[share * flat.size() +
                         (std::ranges::find(flat, own) - flat.begin())];
  if (field == own) {
    const FieldSpec spec = internal::FlatValuesSpec(row, flat_share.length);
    return {spec.dtype, spec.shape, values};
  }
  const int64_t items = shape.ItemsPerRow(own);
  return {DType::kInt64,
          {padded_rows_ * items + 1},
          flat_share.offsets.*side + first_ * items * sizeof(int64_t)};
}

Step& Step::operator=(Step&& other) noexcept {
  // What this held is released as `taken` goes.
  Step taken(std::move(other));
  std::swap(ring_, taken.ring_);
  std::swap(slot_, taken.slot_);
  std::swap(step_, taken.step_);
  return *this;
}

Step::~Step() {
  if (ring_ != nullptr) ring_->ReleaseStep(*slot_);
}

int64_t Step::epoch() const { return slot_->stretch.start.epoch; }

int64_t Step::index() const { return slot_->stretch.start.step + step_; }

int64_t Step::rows() const { return slot_->steps[step_].rows; }

int Step::replica_count() const {
  return static_cast<int>(ring_->mirror().replicas.size());
}

Replica Step::replica(int index) const {
  return {*ring_, *slot_, step_, index};
}

Position Step::position() const {
  return Position(
      std::make_shared<const internal::FeedPosition>(internal::FeedPosition{
          slot_->stretch.start.After(step_ + 1), ring_->blueprint().identity}));
}

bool Step::IsFrom(const internal::Mirror& mirror) const {
  return ring_ != nullptr && &ring_->mirror() == &mirror;
}

}  // namespace mirrorfeed
