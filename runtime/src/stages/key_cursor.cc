#include "runtime/src/stages/key_cursor.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/element_keys.h"
#include "runtime/src/sources/range.h"
#include "runtime/src/stages/numbering_cursor.h"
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

class KeyCursor final : public NumberingCursor {
 public:
  // `input` gives the keys before that with this number.
  KeyCursor(const Node& node, RunContext& context,
            std::unique_ptr<Cursor> input, size_t place, size_t number,
            int ordinal)
      : NumberingCursor(
            node, context, std::move(input),
            Combiner(ColumnsWithKeyAt(
                place + number,
                node.inputs()[0]->properties().spec.size() + number))),
        name_(KeyField(number).name),
        keys_(node, context, ordinal) {
    Track({{keys_.openings(), kMaxOpenings}, {position()}});
  }

  void Open() override {
    keys_.StartPass();
    NumberingCursor::Open();
  }

 private:
  TablePtr Numbers() const override {
    return MakeRangeTable(name_, static_cast<int64_t>(keys_.KeyAt(0)), 1);
  }

  const std::string name_;
  ElementKeys keys_;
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
