#ifndef MIRRORFEED_PREVIEW_SRC_OVERLAYS_H_
#define MIRRORFEED_PREVIEW_SRC_OVERLAYS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/step.h"
#include "mirrorfeed/tensor.h"
#include "preview/src/contact_sheet.h"

namespace mirrorfeed::internal {

// One replica's masks and boxes, to be drawn over its images.
class Overlays {
 public:
  // It leaves out the fields that the replica lacks, or that have other shapes.
  static absl::StatusOr<Overlays> Read(const Replica& replica,
                                       const Annotations& annotations,
                                       int64_t rows);

  // `picture` shows that row's image, which is of `size`.
  void Draw(int64_t row, ImageSize size, Picture& picture) const;

  // Lines for people.
  const std::string& legend() const { return legend_; }

 private:
  struct Mask {
    ImageSize size;
    // int64, image after image.
    Tensor classes;
  };

  struct BoxList {
    // float64, four for each box.
    Tensor numbers;
    // Where each image's boxes start, and the last one's end.
    std::vector<int64_t> starts = {};
    // One for each box, or none.
    std::vector<int64_t> classes = {};
  };

  absl::Status AddMask(const Replica& replica, const std::string& field,
                       int64_t rows);
  absl::Status AddBoxes(const Replica& replica, const std::string& field,
                        const std::string& labels, int64_t rows);

  BoxFormat box_format_ = BoxFormat::kXyxy;
  std::vector<Mask> masks_;
  std::vector<BoxList> boxes_;
  std::string legend_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_PREVIEW_SRC_OVERLAYS_H_
