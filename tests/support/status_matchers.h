// Assertions on absl::Status and absl::StatusOr, which Debian's abseil lacks.

#ifndef MIRRORFEED_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define MIRRORFEED_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_TRUE(IsOk(result)) prints the error.
template <typename Result>
testing::AssertionResult IsOk(const Result& result) {
  if (result.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << StatusOf(result).ToString();
}

// Whether `result` is an error with this code, whose message has these words.
template <typename Result>
testing::AssertionResult Fails(const Result& result, absl::StatusCode code,
                               std::initializer_list<std::string> words = {}) {
  const std::string text = StatusOf(result).ToString();
  if (StatusOf(result).code() != code) {
    return testing::AssertionFailure()
           << "expected " << absl::StatusCodeToString(code) << ", got " << text;
  }
  for (const std::string& word : words) {
    if (text.find(word) != std::string::npos) continue;
    return testing::AssertionFailure() << "no \"" << word << "\" in " << text;
  }
  return testing::AssertionSuccess();
}

}  // namespace mirrorfeed::test

#define EXPECT_OK(result) EXPECT_TRUE(::mirrorfeed::test::IsOk(result))
#define ASSERT_OK(result) ASSERT_TRUE(::mirrorfeed::test::IsOk(result))

#define ASSERT_OK_AND_ASSIGN(target, expression) \
  ASSERT_OK_AND_ASSIGN_(MF_JOIN_(result_, __LINE__), target, expression)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN_(result, target, expression) \
  auto result = (expression);                             \
  ASSERT_OK(result);                                      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // MIRRORFEED_TESTS_SUPPORT_STATUS_MATCHERS_H_
