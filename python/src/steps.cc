#include "python/src/steps.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "bridges/interface/dlpack_abi.h"
#include "mirrorfeed/dlpack.h"
#include "mirrorfeed/preview.h"
#include "python/src/elements.h"
#include "python/src/errors.h"
#include "python/src/module.h"

namespace mirrorfeed::python {
namespace {

Replica ReplicaOf(const SharedStep& self, int index, int core) {
  const Step& step = *self.step;
  if (index < 0 || index >= step.replicas() || core < 0 ||
      core >= step.cores_per_replica())
    throw nb::index_error("the step has no such replica or core");
  return step.replica(index, core);
}

// A consumer renames the capsule as it takes the tensor over.
template <typename Managed>
nb::object ToCapsule(std::unique_ptr<Managed, DLPackDeleter> tensor) {
  static constexpr const char* kName = std::is_same_v<Managed, DLManagedTensor>
                                           ? "dltensor"
                                           : "dltensor_versioned";
  PyObject* const capsule =
      PyCapsule_New(tensor.get(), kName, [](PyObject* self) {
        if (PyCapsule_IsValid(self, kName) != 0)
          DLPackDeleter()(
              static_cast<Managed*>(PyCapsule_GetPointer(self, kName)));
      });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = tensor.release();
  return nb::steal(capsule);
}

nb::object Export(const SharedStep& self, int index, int core,
                  std::string_view field, std::optional<uintptr_t> stream,
                  bool is_versioned, std::optional<bool> copies) {
  const Replica replica = ReplicaOf(self, index, core);
  std::optional<CUstream_st*> consumer;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack passes it as a number.
  if (stream) consumer = reinterpret_cast<CUstream_st*>(*stream);
  CopyPolicy copy = CopyPolicy::kIfNeeded;
  if (copies) copy = *copies ? CopyPolicy::kAlways : CopyPolicy::kNever;
  if (is_versioned) {
    return ToCapsule(ValueOrRaise(
        ToVersionedDLPack(self.step, replica, field, consumer, copy)));
  }
  return ToCapsule(
      ValueOrRaise(ToDLPack(self.step, replica, field, consumer, copy)));
}

// The dtype, the shape, and the GPU's number or -1.
std::tuple<std::string_view, std::vector<int64_t>, int> Describe(
    const SharedStep& self, int index, int core, std::string_view field) {
  const Replica replica = ReplicaOf(self, index, core);
  const TensorView view = ValueOrRaise(replica.Field(field));
  const absl::StatusOr<TensorView> on_host = replica.HostField(field);
  const bool is_on_host = on_host.ok() && on_host->bytes() == view.bytes();
  return {DTypeName(view.dtype()),
          {view.shape().begin(), view.shape().end()},
          is_on_host ? -1 : replica.device()};
}

nb::object ReadField(const SharedStep& self, int index, int core,
                     std::string_view field) {
  const Replica replica = ReplicaOf(self, index, core);
  // Memory on the host needs no first copy.
  if (std::get<int>(Describe(self, index, core, field)) < 0)
    return ToNumpy(replica[field]);
  absl::StatusOr<Tensor> values = [&] {
    const ReleasedGil released;
    return replica.Read(field);
  }();
  return ToNumpy(ValueOrRaise(std::move(values)));
}

std::pair<nb::bytes, nb::str> Draw(const SharedStep& self, const Plan& plan,
                                   const std::string& field, int64_t columns,
                                   const Dataset& data) {
  absl::StatusOr<Preview> drawn = [&] {
    const ReleasedGil released;
    return DrawPreview(*self.step, plan, {field, columns, data});
  }();
  const Preview preview = ValueOrRaise(std::move(drawn));
  return {ToBytes(preview.png), ToText(preview.legend)};
}

// By row, with those that pad the share: the loss tokens, the sequences and the
// longest of those. Each is none unless the settings ask for it.
using RowCounts = std::optional<std::vector<int64_t>>;
std::tuple<RowCounts, RowCounts, RowCounts> CountRows(const SharedStep& self,
                                                      int index) {
  const Replica replica = ReplicaOf(self, index, 0);
  const auto each_row = [&](bool is_known, int64_t (Replica::*count)() const) {
    if (!is_known) return RowCounts();
    std::vector<int64_t> counts(replica.padded_rows());
    for (int64_t row = 0; row < replica.padded_rows(); ++row)
      counts[row] = (replica.Slice(row, 1).*count)();
    return RowCounts(std::move(counts));
  };
  return {each_row(self.step->has_loss_tokens(), &Replica::loss_tokens),
          each_row(self.step->has_cu_seqlens(), &Replica::sequences),
          each_row(self.step->has_cu_seqlens(), &Replica::max_seqlen)};
}

}  // namespace

void BindSteps(nb::module_& module) {
  nb::class_<SharedStep>(module, "Step")
      .def_prop_ro("epoch",
                   [](const SharedStep& self) { return self.step->epoch(); })
      .def_prop_ro("index",
                   [](const SharedStep& self) { return self.step->index(); })
      .def_prop_ro("replicas",
                   [](const SharedStep& self) { return self.step->replicas(); })
      .def_prop_ro("global_rows",
                   [](const SharedStep& self) -> std::optional<int64_t> {
                     if (!self.step->has_global_rows()) return std::nullopt;
                     return self.step->global_rows();
                   })
      .def_prop_ro("counts_tokens",
                   [](const SharedStep& self) {
                     return self.step->has_loss_tokens() ||
                            self.step->has_cu_seqlens();
                   })
      .def_prop_ro("global_loss_tokens",
                   [](const SharedStep& self) -> std::optional<int64_t> {
                     const Step& step = *self.step;
                     if (!step.has_loss_tokens() || !step.has_global_rows())
                       return std::nullopt;
                     return step.global_loss_tokens();
                   })
      .def("count_rows", CountRows)
      .def("rows", [](const SharedStep& self,
                      int index) { return ReplicaOf(self, index, 0).rows(); })
      .def("device",
           [](const SharedStep& self, int index, int core) {
             return ReplicaOf(self, index, core).device();
           })
      .def("holds",
           [](const SharedStep& self, int index, int core,
              std::string_view field) {
             return ReplicaOf(self, index, core).Field(field).ok();
           })
      .def("describe", Describe)
      .def("export", Export, "replica"_a, "core"_a, "field"_a,
           "stream"_a.none(), "is_versioned"_a, "copy"_a.none())
      .def("read", ReadField,
           nb::sig("def read(self, replica: int, core: int, field: str, /) -> "
                   "typing.Any"))
      .def("draw", Draw);
}

}  // namespace mirrorfeed::python
