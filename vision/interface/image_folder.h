#ifndef MIRRORFEED_VISION_IMAGE_FOLDER_H_
#define MIRRORFEED_VISION_IMAGE_FOLDER_H_

#include "formats/interface/format.h"

namespace mirrorfeed::internal {

// A folder with a folder of images for each class.
Format ImageFolderFormat();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_FOLDER_H_
