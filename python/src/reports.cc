// Plans and profiles, which are read as they are in C++.

#include <string>
#include <vector>

#include "base/interface/errors.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/profile.h"
#include "python/src/errors.h"
#include "python/src/module.h"
#include "sharding/interface/names.h"

namespace mirrorfeed::python {
namespace {

template <typename Report>
nb::str TextOf(const Report& report) {
  return ToText(internal::Concat(report));
}

void BindPlan(nb::module_& module) {
  nb::class_<Plan>(module, "Plan",
                   "What a feed does with a dataset, and why. Print it.")
      .def("__repr__", TextOf<Plan>)
      .def_prop_ro(
          "stages",
          [](const Plan& plan) {
            std::vector<nb::str> stages;
            stages.reserve(plan.optimized.size());
            for (const Plan::Stage& stage : plan.optimized)
              stages.push_back(ToText(
                  internal::Concat(stage.name, "(", stage.arguments, ")")));
            return stages;
          },
          "Those that run, from the source on, without their branches.")
      .def_ro("rewrites", &Plan::rewrites,
              "A sentence for each change that the optimiser made.")
      .def_ro("warnings", &Plan::warnings, "Likely mistakes.")
      .def_ro(
          "fields", &Plan::tensors,
          "The names that a replica has, with the offsets of ragged fields.")
      .def_prop_ro(
          "policy",
          [](const Plan& plan) {
            return internal::AutoShardPolicyName(plan.sharding.policy);
          },
          "How workers divide the data: DATA, FILE, HINT or OFF.")
      .def_prop_ro(
          "is_in_lockstep",
          [](const Plan& plan) { return plan.sharding.is_in_lockstep; },
          "Whether the workers exchange messages about their steps.")
      .def_ro("steps_per_pass", &Plan::steps_per_pass,
              "Over the data once. It is -1 if endless, and -2 if unknown.")
      .def_ro("threads", &Plan::threads, "Those that fill steps.")
      .def_ro("slots", &Plan::slots, "The buffers in the ring.")
      .def_ro("steps_per_slot", &Plan::steps_per_slot,
              "The most that share one.")
      .def_ro("host_bytes", &Plan::host_bytes, "The ring's ordinary memory.")
      .def_ro("pinned_bytes", &Plan::pinned_bytes, "The ring's pinned memory.")
      .def_ro("device_bytes", &Plan::device_bytes, "Over all devices.");
}

void BindProfile(nb::module_& module) {
  nb::class_<Profile> profile(
      module, "Profile",
      "Where a feed's time has gone, and what limits it. Print it.");
  nb::class_<Profile::Work>(profile, "Work", "A stage, or other work.")
      .def_ro("name", &Profile::Work::name)
      .def_ro("seconds", &Profile::Work::seconds, "Of all threads together.")
      .def_ro("rows", &Profile::Work::rows)
      .def_ro("bytes", &Profile::Work::bytes);
  profile.def("__repr__", TextOf<Profile>)
      .def_ro("seconds", &Profile::seconds, "The time that it covers.")
      .def_ro("steps", &Profile::steps, "The steps that were taken.")
      .def_ro("wait_seconds", &Profile::wait_seconds,
              "How long the trainer has waited for them.")
      .def_ro("work", &Profile::work, "The stages, and then other work.")
      .def_prop_ro(
          "bottleneck",
          [](const Profile& self) { return self.bottleneck.name; },
          "What limits the rate, such as the trainer or a stage.")
      .def_prop_ro(
          "advice", [](const Profile& self) { return self.bottleneck.advice; },
          "What to try about the bottleneck.");
}

}  // namespace

void BindReports(nb::module_& module) {
  BindPlan(module);
  BindProfile(module);
}

}  // namespace mirrorfeed::python
