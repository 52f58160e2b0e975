#ifndef MIRRORFEED_RUNTIME_GRAPH_SOURCE_SAMPLES_H_
#define MIRRORFEED_RUNTIME_GRAPH_SOURCE_SAMPLES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/interface/file_monitor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

// Of each source.
inline constexpr size_t kSampledFiles = 8;

// RandomAccessFile::Sample, or 0 if the file cannot be read.
uint32_t SampleOf(const FoundFile& file);

// What tells a dataset's sources from others, beyond its Fingerprint: the bytes
// of a few files of each, and the names that users gave. What one side lacks is
// not compared, since the states of 0.1.0 have none of it.
class SourceSamples {
 public:
  static SourceSamples Of(const Node& root, FileMonitor& files);
  static SourceSamples Read(StateReader& state);
  void Write(State& state) const;

  // Names the first source or file that differs from those of a saved state.
  std::optional<std::string> Difference(const SourceSamples& saved) const;

 private:
  struct Source {
    std::string user_given_name;
    // Of the sizes of all its sampled_files; 0 if a URL cannot be reached.
    uint32_t listing = 0;
    // See RandomAccessFile::Sample; 0 for a file that cannot be read.
    std::vector<uint32_t> samples;
    // For messages. These two are not saved.
    std::string label;
    std::vector<std::string> paths;
  };

  static Source SourceOf(const Node& node, FileMonitor& files);

  std::vector<Source> sources_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_SOURCE_SAMPLES_H_
