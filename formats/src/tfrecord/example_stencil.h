// The Examples of a file mostly differ only in their values. Where all other
// bytes are those of one that has been parsed, the values lie where its did.

#ifndef MIRRORFEED_FORMATS_TFRECORD_EXAMPLE_STENCIL_H_
#define MIRRORFEED_FORMATS_TFRECORD_EXAMPLE_STENCIL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

class ExampleStencil {
 public:
  // A feature that is wanted, as ForEachFeature gave it, with so many values.
  struct Wanted {
    std::string_view feature;
    DType dtype;
    int64_t count;
  };

  // For an Example that has been parsed. None unless each wanted feature is one
  // packed list, or one string.
  static std::optional<ExampleStencil> Of(std::string_view example,
                                          std::span<const Wanted> wanted);

  // Writes row `row` of each feature, as ReadFeature would. If it returns
  // false, the Example does not fit, and has to be parsed.
  bool Read(std::string_view example, std::span<std::byte* const> out,
            int64_t row) const;

 private:
  // Up to 8 bytes that must be the same.
  struct Word {
    size_t offset;
    uint64_t mask;
    uint64_t bits;
  };

  struct Hole {
    size_t offset;
    size_t size;
    DType dtype;
    int64_t count;
  };

  void AddWords(std::string_view example, size_t start, size_t end);

  size_t size_ = 0;
  std::vector<Word> words_;
  // By wanted feature.
  std::vector<Hole> holes_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TFRECORD_EXAMPLE_STENCIL_H_
