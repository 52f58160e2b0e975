mirrorfeed_library(preview
  SOURCES src/contact_sheet.cc src/overlays.cc src/preview.cc src/thumbnails.cc
  PUBLIC mirrorfeed_strategy mirrorfeed_vision
  PRIVATE absl::str_format)
mirrorfeed_not_hot(mirrorfeed_preview)
