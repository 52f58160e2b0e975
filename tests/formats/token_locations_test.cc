// The places that the tables of token files give for their rows.

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

class TokenLocations : public testing::Test {
 protected:
  // Of all rows, without the folder.
  std::vector<std::string> LocationsOf(const Dataset& data) {
    internal::Executor executor(1);
    internal::RunContext context = {.executor = &executor};
    const auto cursor = data.node().value()->MakeCursor(context);
    cursor->Open();
    internal::Block rows;
    EXPECT_OK(cursor->Advance(100, &rows).status);
    std::vector<std::string> places;
    for (const internal::Segment& segment : rows.segments()) {
      for (int64_t i = 0; i < segment.size(); ++i) {
        places.push_back(segment.table->SourceLocation(segment.rows[i])
                             .substr(folder_.path().native().size() + 1));
      }
    }
    return places;
  }

  const ScratchFolder folder_;
  const Files files_ = {folder_.Write("a", "ab.cd.ef."),
                        folder_.Write("b", "gh.i.")};
  const Dataset documents_ =
      TokenDocuments(files_, {.end_of_text = '.', .dtype = DType::kUInt8});
};

TEST_F(TokenLocations, DocumentsAreCountedInEachFile) {
  EXPECT_EQ(LocationsOf(documents_.Skip(2)),
            (std::vector<std::string>{"a, document 2", "b, document 0",
                                      "b, document 1"}));
}

TEST_F(TokenLocations, AWindowIsAtItsFirstToken) {
  EXPECT_EQ(
      LocationsOf(TokenWindows(files_, {.length = 4, .dtype = DType::kUInt8})),
      (std::vector<std::string>{"a, at token 0", "a, at token 4",
                                "b, at token 0"}));
}

TEST_F(TokenLocations, ASampleListsItsDocuments) {
  ASSERT_OK(SaveCorpus(documents_.Take(3), folder_.path() / "c"));
  // numpy.random.RandomState(0) shuffles 0, 1 and 2 into 2, 1 and 0.
  EXPECT_EQ(LocationsOf(Megatron({{folder_.path() / "c"}},
                                 {.length = 5, .samples = 1, .seed = 0})),
            std::vector<std::string>{"c.bin, documents 2, 1"});
}

}  // namespace
}  // namespace mirrorfeed::test
