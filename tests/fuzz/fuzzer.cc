// The libFuzzer target of the parser that MIRRORFEED_PARSER names.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

#include "tests/fuzz/parsers.h"

namespace {

const mirrorfeed::test::Parser* chosen = nullptr;

}  // namespace

// With no parser named, it lists them. It puts the samples into the corpus,
// which is the first argument.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const char* const name = std::getenv("MIRRORFEED_PARSER");
  for (const auto& parser : mirrorfeed::test::Parsers()) {
    if (name == nullptr) std::cout << parser.name << '\n';
    if (name != nullptr && parser.name == name) chosen = &parser;
  }
  if (chosen == nullptr) std::exit(name == nullptr ? 0 : 2);
  if (*argc < 2 || !std::filesystem::is_directory((*argv)[1])) return 0;
  for (int number = 0; const std::string& sample : chosen->samples()) {
    std::ofstream(std::filesystem::path((*argv)[1]) / std::to_string(number++),
                  std::ios::binary)
        << sample;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->check({reinterpret_cast<const char*>(data), size});
  return 0;
}
