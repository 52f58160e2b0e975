find_package(CLI11 REQUIRED)

mirrorfeed_program(mirrorfeed_cli
  SOURCES
    src/bench.cc
    src/commands.cc
    src/devices.cc
    src/drawn_seeds.cc
    src/flags.cc
    src/interrupt.cc
    src/job.cc
    src/json.cc
    src/load.cc
    src/main.cc
    src/profile_json.cc
    src/progress.cc
    src/report.cc
    src/save.cc
    src/stand_in.cc
    src/state_info.cc
    src/step_json.cc
    src/topology.cc
    src/totals.cc
    src/worker_files.cc
  LIBRARIES
    mirrorfeed_workloads CLI11::CLI11 nlohmann_json::nlohmann_json
    Threads::Threads PkgConfig::mirrorfeed_yaml)
set_target_properties(mirrorfeed_cli PROPERTIES OUTPUT_NAME mirrorfeed)
mirrorfeed_not_hot(mirrorfeed_cli)
# The parser's headers are vast, and it runs once.
set_source_files_properties(src/flags.cc PROPERTIES
  COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS MIRRORFEED_VERSION="${PROJECT_VERSION}")
