// The files of the workloads that read files.

#ifndef MIRRORFEED_BENCH_DATA_FILES_H_
#define MIRRORFEED_BENCH_DATA_FILES_H_

#include <array>
#include <cstdint>
#include <filesystem>

namespace mirrorfeed::bench {

inline constexpr int64_t kRecordFiles = 8;
inline constexpr int64_t kRecordFloats = 64;
inline constexpr int64_t kWindowTokens = 1024;

// SplitMix64's finaliser.
constexpr uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// The content of a record. bench/peers/delivery.py has the same.
std::array<float, kRecordFloats> FloatsOfRecord(int64_t row);
inline uint8_t LabelOfRecord(int64_t row) { return row % 251; }

// A new folder in TMPDIR, which is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Each writes its files into `folder` unless they are there, and returns their
// name or glob.
std::filesystem::path WriteRecords(const std::filesystem::path& folder,
                                   int64_t rows);
std::filesystem::path WriteTokens(const std::filesystem::path& folder,
                                  int64_t windows);
// Returns the folder of their classes, as ImageFolder takes it.
std::filesystem::path WriteJpegs(const std::filesystem::path& folder,
                                 int64_t count);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_DATA_FILES_H_
