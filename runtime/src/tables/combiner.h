#ifndef MIRRORFEED_RUNTIME_TABLES_COMBINER_H_
#define MIRRORFEED_RUNTIME_TABLES_COMBINER_H_

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// Puts the fields of several blocks side by side.
class Combiner {
 public:
  // A field of the result: which block has it, and where.
  struct Column {
    size_t part;
    size_t field;
  };

  explicit Combiner(std::vector<Column> columns)
      : columns_(std::make_shared<std::vector<Column>>(std::move(columns))) {}
  // With all the fields of each part in turn. Part i has `field_counts[i]`.
  static Combiner OfAllFields(std::span<const size_t> field_counts);

  // Element i of what is appended is made of element i of each part. The parts
  // have one size.
  void Append(std::span<const Block> parts, Block& out);

 private:
  const LayoutPtr& LayoutFor(std::span<const Segment> parts);

  std::shared_ptr<const std::vector<Column>> columns_;
  std::vector<LayoutPtr> last_layouts_;
  LayoutPtr last_combined_;
};

// Puts the fields of elements of the spec `from` in the order that they have in
// `to`. Null if they are in it.
std::function<Block(const Block&)> MakeFieldReorderer(const ElementSpec& from,
                                                      const ElementSpec& to);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_COMBINER_H_
