#include "python/src/module.h"

#include "mirrorfeed/c_api.h"
#include "python/src/elements.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature.
NB_MODULE(_core, module) {
  using namespace mirrorfeed::python;  // NOLINT(google-build-using-namespace)
  // A daemon thread may still hold a step at exit, which is no fault.
  nb::set_leak_warnings(false);

  module.attr("version") = mirrorfeed_version();
  module.def("import_numpy", ImportNumpy);
  module.def("shut_down_callbacks", ShutDownCallbacks);
  BindArrays(module);
  BindDatasets(module);
  BindTables(module);
  BindUserCode(module);
  BindReports(module);
  BindSaving(module);
  BindStats(module);
  BindSteps(module);
  BindFeeds(module);
}
