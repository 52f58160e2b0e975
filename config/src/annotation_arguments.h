#ifndef MIRRORFEED_CONFIG_SRC_ANNOTATION_ARGUMENTS_H_
#define MIRRORFEED_CONFIG_SRC_ANNOTATION_ARGUMENTS_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/src/catalog.h"
#include "mirrorfeed/images.h"

namespace mirrorfeed::internal::config {

using OptionalFields = std::optional<std::vector<std::string>>;

// An entry for a function that moves pixels. `Lambda` takes the Annotations and
// then the arguments that are named; those of the Annotations are added.
template <typename Lambda, typename Result, typename... Types>
Entry<Function> MovingEntryWith(std::string name, std::string summary,
                                std::vector<std::string> parameters,
                                Result (* /*signature*/)(const Annotations&,
                                                         Types...)) {
  parameters.insert(parameters.end(), {"masks", "boxes", "box_labels",
                                       "box_format", "mask_fill"});
  summary +=
      " The fields named in `masks` and `boxes` are transformed with the "
      "image, and those in `box_labels` have one row for each box.";
  return {std::move(name), std::move(summary), parameters,
          [](Types... own, const OptionalFields& masks,
             const OptionalFields& boxes, const OptionalFields& labels,
             std::optional<BoxFormat> format, std::optional<double> mask_fill) {
            const std::vector<std::string> none;
            return Lambda()(
                {masks.value_or(none), boxes.value_or(none), labels,
                 format.value_or(BoxFormat::kXyxy), mask_fill.value_or(0)},
                own...);
          }};
}

template <typename Lambda>
Entry<Function> MovingEntry(std::string name, std::string summary,
                            std::vector<std::string> parameters,
                            Lambda lambda) {
  return MovingEntryWith<Lambda>(std::move(name), std::move(summary),
                                 std::move(parameters), +lambda);
}

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_SRC_ANNOTATION_ARGUMENTS_H_
