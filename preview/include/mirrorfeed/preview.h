// A picture of a step's images, as `mirrorfeed preview` draws it. Any thread
// may make one, and it is a plain value.

#ifndef MIRRORFEED_PREVIEW_H_
#define MIRRORFEED_PREVIEW_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/step.h"

namespace mirrorfeed {

struct PreviewOptions {
  // By default "image", or else the first field that looks like images.
  std::string field = {};
  // The most images of each replica, from 1 to 32.
  int64_t columns = 8;
  // The step's pipeline, which tells what masks and boxes to draw over the
  // images. If it names none, those are the fields "mask" and "boxes".
  std::optional<Dataset> data = std::nullopt;
};

struct Preview {
  std::string png;
  // What it shows and how, as lines for people.
  std::string legend;
};

// A row for each replica, read back from its device. `plan` is that of the
// step's feed. A step with no images to draw is InvalidArgument.
absl::StatusOr<Preview> DrawPreview(const Step& step, const Plan& plan,
                                    const PreviewOptions& options = {});

}  // namespace mirrorfeed

#endif  // MIRRORFEED_PREVIEW_H_
