// Tables from Arrow's PyCapsule interface, as sources.

#include "mirrorfeed/tables.h"

#include <memory>

#include "config/interface/bindings.h"
#include "formats/interface/arrow_c_data.h"
#include "python/src/blocking.h"
#include "python/src/module.h"

namespace mirrorfeed::python {
namespace {

using internal::OwnedArrow;

// Stands in for `own`. Its release may need the GIL, which the engine's threads
// must not wait for.
template <typename Struct>
void ReleaseWithGil(Struct& own) {
  own.private_data = new OwnedArrow<Struct>(own);
  own.release = [](Struct* self) {
    RunLaterWithGil([original = static_cast<OwnedArrow<Struct>*>(
                         self->private_data)] { delete original; });
    self->release = nullptr;
  };
}

ArrowArrayStream& OriginalOf(ArrowArrayStream* stream) {
  return *static_cast<OwnedArrow<ArrowArrayStream>*>(stream->private_data);
}

std::shared_ptr<ArrowArrayStream> ImportStream(const nb::capsule& capsule) {
  auto* const given =
      static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
  auto stream = std::make_shared<OwnedArrow<ArrowArrayStream>>(*given);
  if (stream->release == nullptr) return stream;
  ReleaseWithGil<ArrowArrayStream>(*stream);
  stream->get_schema = [](ArrowArrayStream* self, ArrowSchema* out) {
    return OriginalOf(self).get_schema(&OriginalOf(self), out);
  };
  stream->get_next = [](ArrowArrayStream* self, ArrowArray* out) {
    // It may run a Python generator.
    const int code = HangIfFinalizing(
        [&] { return OriginalOf(self).get_next(&OriginalOf(self), out); });
    if (code == 0 && out->release != nullptr) ReleaseWithGil(*out);
    return code;
  };
  stream->get_last_error = [](ArrowArrayStream* self) {
    return OriginalOf(self).get_last_error(&OriginalOf(self));
  };
  return stream;
}

Dataset ImportTable(const nb::capsule& capsule, nb::handle columns) {
  const Columns read =
      ValueOrRaise(internal::config::ReadColumns(ToNode(columns, "columns")));
  return RunInterruptibly(
      [stream = ImportStream(capsule), read]() -> absl::StatusOr<Dataset> {
        Dataset data = FromArrow(stream.get(), read);
        if (!data.status().ok()) return data.status();
        return data;
      });
}

}  // namespace

void BindTables(nb::module_& module) {
  module.def(
      "import_table", ImportTable, "stream"_a, "columns"_a.none(),
      nb::sig("def import_table(stream: object, columns: object) -> Dataset"));
}

}  // namespace mirrorfeed::python
