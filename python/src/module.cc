#include "python/src/module.h"

#include "io/interface/environment.h"
#include "mirrorfeed/c_api.h"
#include "python/src/elements.h"
#include "python/src/interpreter.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature.
NB_MODULE(_core, module) {
  using namespace mirrorfeed::python;  // NOLINT(google-build-using-namespace)
  // A daemon thread may still hold a step at exit, which is no fault.
  nb::set_leak_warnings(false);
  // Any thread of Python's may set a variable, but not while we have the GIL.
  mirrorfeed::internal::SetEnvironmentReaders(HoldsGil);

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
