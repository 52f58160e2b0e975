// Fuzzes Cursor::Restore, for every stage that saves something.

#ifndef MIRRORFEED_TESTS_FUZZ_RESTORE_H_
#define MIRRORFEED_TESTS_FUZZ_RESTORE_H_

#include <string>
#include <string_view>
#include <vector>

namespace mirrorfeed::test {

// Each is a byte for the pipeline, a byte for the format, and a cursor's state.
std::vector<std::string> RestoreSamples();

// See Parser::check.
bool CheckRestore(std::string_view bytes);

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_FUZZ_RESTORE_H_
