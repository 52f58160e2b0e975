mirrorfeed_library(config
  SOURCES
    src/arguments.cc
    src/arrays.cc
    src/functions.cc
    src/node.cc
    src/pipeline_file.cc
    src/settings.cc
    src/stages.cc
    src/yaml.cc
  PUBLIC mirrorfeed_strategy
  # Its target has had two names.
  PRIVATE ${YAML_CPP_LIBRARIES})
