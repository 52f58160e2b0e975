#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "mirrorfeed/mirrorfeed.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using Addresses = std::vector<std::string>;

// Validates, adds and looks up each worker in turn.
std::string Register(const Addresses& slots, const Addresses& workers) {
  WorkerIndexResolver resolver(slots);
  Addresses results;
  for (const std::string& worker : workers) {
    const absl::Status valid = resolver.ValidateWorker(worker);
    resolver.AddWorker(worker);
    const absl::StatusOr<int64_t> index = resolver.GetWorkerIndex(worker);
    const bool is_refused =
        absl::IsFailedPrecondition(valid) && absl::IsNotFound(index.status());
    results.push_back(is_refused                 ? "FP"
                      : valid.ok() && index.ok() ? std::to_string(*index)
                                                 : "?");
  }
  return absl::StrJoin(results, " ");
}

TEST(WorkerIndexResolver, GivesEachWorkerItsSlot) {
  EXPECT_EQ(
      Register({"a", "b", "c"}, {"c:7", "a:9", "b:8", "a:9", "a:10", "d:1"}),
      "2 0 1 0 FP FP");
  EXPECT_EQ(Register({"a:1", "b:w"}, {"a:1", "b:w", "a:2", "a", "b:1", "a:01"}),
            "0 1 FP FP FP FP");
  EXPECT_EQ(Register({"a:%port%", "b:%port_x%"}, {"a", "a:http", "b:5"}),
            "FP 0 1");
  EXPECT_EQ(Register({"a"}, {"a:my-port", "A:1", "a", "a:1", "a"}),
            "FP FP 0 0 FP");
  EXPECT_EQ(Register({"a", "a", "a"}, {"a:3", "a:1", "a:3", "a:2", "a:4"}),
            "0 1 0 2 FP");
  EXPECT_EQ(Register({"a:1", "a"}, {"a:1", "a:2"}), "0 1");
  EXPECT_EQ(Register({"[::1]", "http://h", ":w:0:%port%"},
                     {":w:0:5", "http://h:5", "[::1]:5"}),
            "2 1 0");
  EXPECT_EQ(Register({""}, {"a:1"}), "FP");
  EXPECT_EQ(Register({"a", "a:1"}, {"a:1", "a:2"}), "1 0")
      << "a worker prefers its own slot";
}

TEST(WorkerIndexResolver, TellsPortsFromHosts) {
  for (const std::string host :
       {"h", "/worker/task/0", "http://h", "[::1]", "h:", "h:my-port",
        "h:%port_%", "h:%portx%", "h:%PORT%"}) {
    EXPECT_EQ(Register({host}, {host + ":99999"}), "0") << host;
  }
  EXPECT_EQ(Register({"::1"}, {"::1:5", "::1"}), "FP 0");
}

TEST(WorkerIndexResolver, NamesWhatIsWrong) {
  EXPECT_OK(WorkerIndexResolver({}).ValidateWorker("a:1"));
  EXPECT_TRUE(Fails(WorkerIndexResolver({}).GetWorkerIndex("a:1"),
                    absl::StatusCode::kNotFound, {"a:1"}));
  EXPECT_TRUE(Fails(WorkerIndexResolver({"a"}).GetWorkerIndex("a:1"),
                    absl::StatusCode::kNotFound, {"[a]"}))
      << "it has not been added";
  EXPECT_TRUE(Fails(WorkerIndexResolver({"a", "b"}).ValidateWorker("c:1"),
                    absl::StatusCode::kFailedPrecondition,
                    {"'c:1'", "[a, b]", "not configured", "taken"}));
  EXPECT_TRUE(Fails(WorkerIndexResolver({"a:1", "a:1"}).ValidateWorker("a:1"),
                    absl::StatusCode::kFailedPrecondition, {"listed twice"}));
}

}  // namespace
}  // namespace mirrorfeed::test
