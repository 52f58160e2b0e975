#include "runtime/src/stages/key_cursor.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/src/philox.h"
#include "runtime/src/functions/function_def.h"
#include "runtime/src/sources/range.h"
#include "runtime/src/tables/combiner.h"

namespace mirrorfeed::internal {
namespace {

std::vector<Combiner::Column> ColumnsWithKeyAt(size_t place, size_t fields) {
  std::vector<Combiner::Column> columns;
  for (size_t field = 0; field <= fields; ++field) {
    if (field == place) columns.push_back({1, 0});
    if (field < fields) columns.push_back({0, field});
  }
  return columns;
}

// A pass's keys count up from a hash of all that sets the pass apart.
class KeyCursor final : public ChainedCursor {
 public:
  // `input` gives the keys before that with this number.
  KeyCursor(const Node& node, RunContext& context,
            std::unique_ptr<Cursor> input, size_t place, size_t number,
            int ordinal)
      : ChainedCursor(node, context, std::move(input)),
        name_(KeyField(number).name),
        starts_{SaltOf(node, context), static_cast<uint64_t>(ordinal)},
        combiner_(ColumnsWithKeyAt(place + number,
                                   input_properties().spec.size() + number)) {
    Track({&openings_, &position_});
  }

  void Open() override {
    ++openings_;
    position_ = 0;
    input().Open();
  }

  Progress Advance(int64_t count, Block* out) override {
    std::array<Block, 2> parts;
    Progress progress =
        input().Advance(count, out != nullptr ? parts.data() : nullptr);
    if (out != nullptr) {
      parts[1].Append(
          {MakeRangeTable(name_,
                          static_cast<int64_t>(starts_.Word64(openings_)), 1),
           RowOrder::Run(position_, progress.count)});
      combiner_.Append(parts, *out);
    }
    position_ += progress.count + (progress.status.ok() ? 0 : 1);
    return progress;
  }

 private:
  const std::string name_;
  const PhiloxStream starts_;
  Combiner combiner_;
  int64_t openings_ = 0;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Cursor> MakeKeyCursor(const Node& map, RunContext& context,
                                      size_t place, std::vector<int> ordinals) {
  if (ordinals.empty()) ordinals = {map.ordinal()};
  std::unique_ptr<Cursor> cursor = map.inputs()[0]->MakeCursor(context);
  for (size_t key = 0; key < ordinals.size(); ++key)
    cursor = std::make_unique<KeyCursor>(map, context, std::move(cursor), place,
                                         key, ordinals[key]);
  return cursor;
}

}  // namespace mirrorfeed::internal
