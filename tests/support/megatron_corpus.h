#ifndef MIRRORFEED_TESTS_SUPPORT_MEGATRON_CORPUS_H_
#define MIRRORFEED_TESTS_SUPPORT_MEGATRON_CORPUS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {

using Documents = std::vector<std::vector<uint16_t>>;

// Writes NAME.idx and NAME.bin, and returns the path of the first.
inline std::string WriteCorpus(const ScratchFolder& folder,
                               const std::string& name,
                               const Documents& documents) {
  const auto append = [](std::string& to, auto value) {
    to.append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  std::string index("MMIDIDX\0\0", 9);
  append(index, uint64_t{1});
  append(index, uint8_t{8});
  append(index, documents.size());
  append(index, documents.size() + 1);
  for (const auto& tokens : documents)
    append(index, static_cast<int32_t>(tokens.size()));
  std::string data;
  for (const auto& tokens : documents) {
    append(index, data.size());
    for (const uint16_t token : tokens) append(data, token);
  }
  for (size_t bound = 0; bound <= documents.size(); ++bound)
    append(index, bound);
  folder.Write(name + ".bin", data);
  return folder.Write(name + ".idx", index);
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_SUPPORT_MEGATRON_CORPUS_H_
