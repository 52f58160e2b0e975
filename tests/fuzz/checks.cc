#include "tests/fuzz/checks.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "io/interface/find_files.h"
#include "io/interface/mapped_file.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/tables/failed_table.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {

void Require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

Samples Contents(const char* folder, const Files& names) {
  Files files = names;
  files.folder = folder;
  Samples contents;
  const auto found = internal::FindFiles(files);
  for (const internal::FoundFile& file : found.value())
    contents.emplace_back(internal::MapFile(file.path).value().text());
  return contents;
}

Samples BothContents(const Files& fixtures, const Files& test_data) {
  Samples samples = Contents(MIRRORFEED_FIXTURES, fixtures);
  std::ranges::copy(Contents(MIRRORFEED_TEST_DATA, test_data),
                    std::back_inserter(samples));
  return samples;
}

std::string AsFile(std::string_view bytes, const std::string& name) {
  static const ScratchFolder folder;
  return folder.Write(name, bytes);
}

bool Evaluates(const Dataset& data) {
  if (!data.status().ok()) return false;
  static internal::Executor executor(1);
  internal::RunContext context = {.executor = &executor};
  const auto cursor = (*data.node())->MakeCursor(context);
  cursor->Open();
  internal::Block elements;
  bool is_good = cursor->Advance(256, &elements).status.ok();
  elements = Evaluate(elements, internal::AllFields, {}, context).value();
  for (const internal::Segment& segment : elements.segments())
    is_good &= FailureOf(*segment.table).ok();
  Require(internal::Block()
              .AppendCompacted(elements, *internal::MemoryPool::Unlimited())
              .ok(),
          "the elements can be copied");
  return is_good;
}

}  // namespace mirrorfeed::test
