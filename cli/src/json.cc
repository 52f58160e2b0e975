#include "cli/src/json.h"

#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "cli/src/drawn_seeds.h"
#include "cli/src/json_values.h"
#include "cli/src/profile_json.h"
#include "sharding/interface/names.h"
#include "strategy/interface/built_with.h"

namespace mirrorfeed::cli {
namespace {

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json SpecJson(const ElementSpec& spec) {
  Json fields = Json::object();
  for (const FieldSpec& field : spec)
    fields[field.name] = TypeJson(field.dtype, field.shape);
  return fields;
}

Json StagesJson(const std::vector<Plan::Stage>& stages) {
  Json list = Json::array();
  for (const Plan::Stage& stage : stages) {
    list.push_back({{"name", stage.name},
                    {"arguments", stage.arguments},
                    {"cardinality", stage.cardinality},
                    {"element", SpecJson(stage.element)}});
    for (const auto& branch : stage.branches)
      list.back()["branches"].push_back(StagesJson(branch));
  }
  return list;
}

Json Names(const std::vector<Plan::Stage>& stages) {
  Json names = Json::array();
  for (const Plan::Stage& stage : stages) names.push_back(stage.name);
  return names;
}

Json DrawnSeedsJson(const Plan& plan) {
  Json seeds = Json::array();
  for (const auto& [stage, seed] : DrawnSeeds(plan.original))
    seeds.push_back({{"stage", stage}, {"seed", seed}});
  return seeds;
}

Json SkippedJson(const Skipped& skipped) {
  Json errors = Json::array();
  for (const absl::Status& error : skipped.errors)
    errors.push_back(std::string(error.message()));
  Json json = {{"count", skipped.count}, {"errors", errors}};
  if (skipped.tokens > 0) {
    json["tokens"] = skipped.tokens;
    json["documents"] = skipped.documents;
  }
  return json;
}

Json ReplicasJson(const Plan& plan) {
  Json replicas = Json::array();
  for (const Plan::Share& share : plan.replicas) {
    replicas.push_back(
        {{"device", share.device}, {"rows", OrNull(share.rows)}});
    for (const Plan::Core& core : share.cores)
      replicas.back()["cores"].push_back(
          {{"device", core.device}, {"tiles", core.tiles}});
  }
  return replicas;
}

Json ReportJson(const Report& report) {
  const auto& [totals, plan, interrupted, profile] = report;
  Json json = {{"steps", totals.steps},
               {"rows", totals.rows},
               {"bytes", totals.bytes},
               {"seconds", totals.seconds},
               {"wait_seconds", totals.wait_seconds},
               {"rows_per_second", totals.rows_per_second()},
               {"bytes_per_second", totals.bytes_per_second()},
               {"interrupted", interrupted},
               {"drawn_seeds", DrawnSeedsJson(plan)},
               {"skipped", SkippedJson(totals.skipped)},
               {"threads", plan.threads},
               {"replicas", ReplicasJson(plan)},
               {"workers", plan.sharding.workers},
               {"worker_index", plan.sharding.worker_index}};
  if (!totals.taken.empty()) json["taken"] = totals.taken;
  if (profile) json["profile"] = ProfileJson(*profile);
  return json;
}

Json RanksJson(const ParallelRanks& ranks) {
  const auto place = [](const ParallelRank& own) {
    return Json{{"rank", own.rank}, {"size", own.size}};
  };
  return {{"data", place(ranks.data)},
          {"tensor", place(ranks.tensor)},
          {"context", place(ranks.context)},
          {"pipeline", place(ranks.pipeline)}};
}

Json DeviceJson(const DeviceInfo& device) {
  return {{"name", device.name},
          {"model", device.model},
          {"memory_bytes", device.memory_bytes}};
}

Json GpuJson(const Topology::Gpu& gpu) {
  Json device = DeviceJson(gpu.info);
  device["bus_id"] = gpu.bus_id;
  device["numa_node"] = OrNull(gpu.numa_node);
  device["link"] = nullptr;
  if (gpu.link) {
    device["link"] = {{"gigatransfers", gpu.link->gigatransfers},
                      {"lanes", gpu.link->lanes},
                      {"bytes_per_second", gpu.link->bytes_per_second()}};
  }
  return device;
}

Json TopologyJson(const Topology& topology) {
  Json nodes = Json::array();
  for (const auto& [id, cpus, memory_bytes] : topology.numa_nodes)
    nodes.push_back(
        {{"id", id}, {"cpus", cpus}, {"memory_bytes", memory_bytes}});
  return {{"cpus", topology.cpus},
          {"allowed_cpus", topology.allowed_cpus},
          {"cores", topology.cores},
          {"numa_nodes", nodes},
          {"cgroup_cpus", OrNull(topology.cgroup_cpus)},
          {"cgroup_memory_bytes", OrNull(topology.cgroup_memory_bytes)},
          {"locked_memory_bytes", OrNull(topology.locked_memory_bytes)},
          {"huge_pages", topology.huge_pages}};
}

Json MachineValue(const Machine& machine) {
  Json devices = Json::array({DeviceJson(machine.host)});
  for (const Topology::Gpu& gpu : machine.topology.gpus)
    devices.push_back(GpuJson(gpu));
  return {{"devices", devices},
          {"features",
           {{"cuda", internal::BuiltWithCuda()},
            {"mpi", internal::BuiltWithMpi()}}},
          {"threads", machine.threads},
          {"topology", TopologyJson(machine.topology)},
          {"limits", LimitsOf(machine.topology)}};
}

Json BenchRowJson(const bench::Row& row) {
  return {{"name", row.name},
          {"gpus", row.gpus},
          {"ranks", row.ranks},
          {"replicas", row.replicas},
          {"threads", row.threads},
          {"rate", row.rate},
          {"ceiling", row.ceiling},
          {"unit", row.unit},
          {"checked", row.checked},
          {"ceiling_name", row.ceiling_name},
          {"ratio",
           {{"median", row.ratio.median},
            {"min", row.ratio.min},
            {"max", row.ratio.max}}},
          {"scaling", row.scaling ? Json(*row.scaling) : Json()},
          {"bytes_per_second", row.rate * row.unit_bytes},
          {"median_wait_seconds", row.median_wait_seconds},
          {"p99_wait_seconds", row.p99_wait_seconds},
          {"first_step_seconds", row.first_step_seconds},
          {"settings", row.settings}};
}

Json SerialShareJson(const bench::SerialShare& row) {
  const auto part = [](const bench::SerialShare::Part& of) {
    return of.thread.empty() ? Json()
                             : Json{{"thread", of.thread}, {"share", of.share}};
  };
  return {{"name", row.name},
          {"replicas", row.replicas},
          {"devices", row.devices},
          {"threads", row.threads},
          {"serial", part(row.serial)},
          {"busiest", part(row.busiest)},
          {"reader", part(row.reader)},
          {"rows", row.rows},
          {"cpu_seconds", row.cpu_seconds},
          {"checked", row.checked},
          {"settings", row.settings}};
}

}  // namespace

std::string RunJson(const Report& report) {
  return JsonText(ReportJson(report));
}

std::string SweepJson(std::span<const Report> reports) {
  Json runs = Json::array();
  for (const Report& report : reports) runs.push_back(ReportJson(report));
  return JsonText({{"sweep", std::move(runs)}});
}

std::string PlanJson(const Plan& plan) {
  Json paths = Json::object();
  for (const Plan::Route& route : plan.routes) {
    paths[route.field] = {{"path", internal::Concat(route.path)},
                          {"reason", route.reason},
                          {"sharding", route.sharding}};
  }
  return JsonText(
      {{"original", Names(plan.original)},
       {"optimized", Names(plan.optimized)},
       {"rewrites", plan.rewrites},
       {"sharding",
        {{"workers", plan.sharding.workers},
         {"worker_index", plan.sharding.worker_index},
         {"ranks", RanksJson(plan.sharding.ranks)},
         {"policy", internal::AutoShardPolicyName(plan.sharding.policy)},
         {"reason", plan.sharding.reason},
         {"shared_work", plan.sharding.shared_work}}},
       {"storage",
        {{"times_read",
          plan.storage.times_read ? Json(*plan.storage.times_read) : Json()},
         {"is_remote", plan.storage.is_remote},
         {"advice", plan.storage.advice}}},
       {"warnings", plan.warnings},
       {"stages", StagesJson(plan.optimized)},
       {"replicas", ReplicasJson(plan)},
       {"paths", paths},
       {"threads", plan.threads},
       {"slots", plan.slots},
       {"steps_per_slot", plan.steps_per_slot},
       {"host_bytes", plan.host_bytes},
       {"pinned_bytes", plan.pinned_bytes},
       {"device_bytes", plan.device_bytes},
       {"stage_bytes", plan.stage_bytes},
       {"memory_depends_on_data", plan.memory_depends_on_data},
       {"memory_budget", plan.memory_budget}});
}

std::string FileInfoJson(const FileInfo& info) {
  return JsonText({{"format", info.format},
                   {"compression", info.compression},
                   {"rows", info.rows},
                   {"fields", SpecJson(info.fields)},
                   {"other_arrays", SpecJson(info.other_arrays)},
                   {"classes", info.classes},
                   {"pipeline", info.pipeline}});
}

std::string IndexJson(const IndexSummary& summary) {
  return JsonText(
      {{"files", summary.files},
       {"records", summary.records},
       {"compressed_files", summary.compressed_files},
       {"damaged_files", summary.damaged_files},
       {"folders", std::vector<std::string>(summary.folders.begin(),
                                            summary.folders.end())}});
}

std::string SavedCorpusJson(const SavedCorpus& saved) {
  return JsonText({{"complete", saved.is_complete},
                   {"documents", saved.documents},
                   {"tokens", saved.tokens},
                   {"dtype", DTypeName(saved.dtype)},
                   {"missing_workers", saved.missing_workers},
                   {"skipped", SkippedJson(saved.skipped)}});
}

std::string StatsJson(const Stats& stats) {
  Json fields = Json::object();
  for (const FieldStats& each : stats.fields) {
    Json& field = fields[each.field.name] =
        TypeJson(each.field.dtype, each.field.shape);
    const auto add = [&](const char* key, const auto& list) {
      if (!list.empty()) field[key] = each.axis ? Json(list) : Json(list[0]);
    };
    field["axis"] = OrNull(each.axis);
    add("count", each.count);
    add("non_finite", each.non_finite);
    add("mean", each.mean);
    add("imaginary_mean", each.imaginary_mean);
    add("std", each.deviation);
    add("min", each.min);
    add("max", each.max);
    field["normalize"] = each.normalize.empty() ? Json() : Json(each.normalize);
  }
  return JsonText({{"rows", stats.rows},
                   {"fields", fields},
                   {"skipped", SkippedJson(stats.skipped)}});
}

std::string MachineJson(const Machine& machine) {
  return JsonText(MachineValue(machine));
}

std::string BenchJson(const bench::Results& results, const Machine& machine) {
  Json ceilings = Json::array();
  for (const bench::Ceiling& ceiling : results.ceilings) {
    ceilings.push_back({{"name", ceiling.name},
                        {"rate", ceiling.bytes_per_second},
                        {"unit", "bytes/s"},
                        {"checked", ceiling.checked}});
  }
  Json rows = Json::array();
  for (const bench::Row& row : results.rows) rows.push_back(BenchRowJson(row));
  Json serial_shares = Json::array();
  for (const bench::SerialShare& row : results.serial_shares)
    serial_shares.push_back(SerialShareJson(row));
  return JsonText({{"rows", rows},
                   {"serial_shares", serial_shares},
                   {"ceilings", ceilings},
                   {"notes", results.notes},
                   {"method",
                    {{"rounds", results.method.rounds},
                     {"round_seconds", results.method.seconds},
                     {"scale", results.method.scale},
                     {"ranks", results.method.ranks}}},
                   {"versions", results.versions},
                   {"machine", MachineValue(machine)}});
}

}  // namespace mirrorfeed::cli
