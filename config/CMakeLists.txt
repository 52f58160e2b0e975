mirrorfeed_library(config
  SOURCES
    src/arguments.cc
    src/arrays.cc
    src/bindings.cc
    src/calls.cc
    src/fields.cc
    src/formats.cc
    src/forms.cc
    src/functions.cc
    src/inner_pipelines.cc
    src/inspect.cc
    src/node.cc
    src/numbers.cc
    src/overrides.cc
    src/padding.cc
    src/paths.cc
    src/pipeline.cc
    src/pipeline_file.cc
    src/schedules.cc
    src/schema.cc
    src/settings.cc
    src/sources.cc
    src/stages.cc
    src/yaml.cc
  PUBLIC mirrorfeed_audio mirrorfeed_preview mirrorfeed_strategy mirrorfeed_vision
  PRIVATE absl::str_format nlohmann_json::nlohmann_json PkgConfig::mirrorfeed_yaml)
mirrorfeed_not_hot(mirrorfeed_config)
