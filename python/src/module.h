// The parts of the extension module mirrorfeed._core. It is private to the
// package, whose Python files give each class its public form.

#ifndef MIRRORFEED_PYTHON_MODULE_H_
#define MIRRORFEED_PYTHON_MODULE_H_

// Every source must see the same type casters.
// IWYU pragma: begin_exports
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
// IWYU pragma: end_exports

#include <string>
#include <string_view>

#include "config/interface/node.h"
#include "python/src/interpreter.h"

namespace mirrorfeed::python {

using nb::literals::operator""_a;

inline nb::bytes ToBytes(std::string_view bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}
inline std::string FromBytes(nb::handle bytes) {
  const auto own = nb::cast<nb::bytes>(bytes);
  return {own.c_str(), own.size()};
}

// _arguments.py has made `value` of None, bytes, lists, dicts and our objects.
internal::config::Node ToNode(
    nb::handle value, const std::string& key,
    const internal::config::Place& place = internal::config::Place::OfCall());

void BindArrays(nb::module_& module);
void BindTables(nb::module_& module);
void BindDatasets(nb::module_& module);
void BindUserCode(nb::module_& module);
void BindReports(nb::module_& module);
void BindSaving(nb::module_& module);
void BindStats(nb::module_& module);
void BindSteps(nb::module_& module);
void BindFeeds(nb::module_& module);

}  // namespace mirrorfeed::python

#endif  // MIRRORFEED_PYTHON_MODULE_H_
