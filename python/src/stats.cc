// ComputeStats, whose results _stats.py gives their public form.

#include "mirrorfeed/stats.h"

#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "python/src/blocking.h"
#include "python/src/module.h"

namespace mirrorfeed::python {
namespace {

Stats StatsOfDataset(const Dataset& data, std::vector<std::string> fields,
                     std::optional<int64_t> axis,
                     std::optional<int64_t> max_rows,
                     std::optional<int64_t> threads) {
  std::stop_source stop;
  const StatsOptions options = {.fields = std::move(fields),
                                .axis = axis,
                                .max_rows = max_rows,
                                .threads = threads.value_or(kAuto),
                                .stop = stop.get_token()};
  return RunInterruptibly(
      [data, options] { return ComputeStats(data, options); },
      [&stop] { stop.request_stop(); });
}

}  // namespace

void BindStats(nb::module_& module) {
  nb::class_<FieldStats>(module, "FieldStats")
      .def_prop_ro("name",
                   [](const FieldStats& self) { return self.field.name; })
      .def_ro("axis", &FieldStats::axis)
      .def_ro("count", &FieldStats::count)
      .def_ro("non_finite", &FieldStats::non_finite)
      .def_ro("mean", &FieldStats::mean)
      .def_ro("imaginary_mean", &FieldStats::imaginary_mean)
      .def_ro("deviation", &FieldStats::deviation)
      .def_ro("min", &FieldStats::min)
      .def_ro("max", &FieldStats::max)
      .def_prop_ro("dtype", [](const FieldStats& self) {
        return DTypeName(self.field.dtype);
      });
  nb::class_<Stats>(module, "Stats")
      .def_ro("rows", &Stats::rows)
      .def_ro("fields", &Stats::fields)
      .def("skipped",
           [](const Stats& self) {
             std::vector<nb::str> errors;
             for (const absl::Status& error : self.skipped.errors)
               errors.push_back(ToText(std::string(error.message())));
             return std::pair(self.skipped.count, errors);
           })
      .def("text",
           [](const Stats& self) { return ToText(internal::Concat(self)); });
  module.def("compute_stats", StatsOfDataset, "data"_a, "fields"_a,
             "axis"_a.none(), "max_rows"_a.none(), "threads"_a.none());
}

}  // namespace mirrorfeed::python
