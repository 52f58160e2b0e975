// All of mirrorfeed's API. Start with dataset.h, and then strategy.h.

#ifndef MIRRORFEED_MIRRORFEED_H_
#define MIRRORFEED_MIRRORFEED_H_

// IWYU pragma: begin_exports
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/audio.h"
#include "mirrorfeed/augmentation.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/hdf5.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/indexes.h"
#include "mirrorfeed/inspect.h"
#include "mirrorfeed/megatron.h"
#include "mirrorfeed/next_token.h"
#include "mirrorfeed/pipeline_file.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/preview.h"
#include "mirrorfeed/save_corpus.h"
#include "mirrorfeed/stats.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/strategy.h"
#include "mirrorfeed/tables.h"
#include "mirrorfeed/version.h"
#include "mirrorfeed/workers.h"
#include "mirrorfeed/zarr.h"
// IWYU pragma: end_exports

#endif  // MIRRORFEED_MIRRORFEED_H_
