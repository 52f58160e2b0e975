#include "runtime/interface/graph/source_samples.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "io/interface/data_file.h"
#include "io/interface/file_system.h"
#include "io/interface/for_each_file.h"

namespace mirrorfeed::internal {

uint32_t SampleOf(const FoundFile& file) {
  const absl::StatusOr<FilePtr> opened = OpenFile(file);
  return opened.ok() ? (*opened)->Sample().value_or(0) : 0;
}

SourceSamples SourceSamples::Of(const Node& root, FileMonitor& files) {
  SourceSamples samples;
  ForEachNode(root, [&](const Node& node) {
    if (node.source() != nullptr)
      samples.sources_.push_back(SourceOf(node, files));
  });
  return samples;
}

SourceSamples::Source SourceSamples::SourceOf(const Node& node,
                                              FileMonitor& files) {
  Source source = {.user_given_name = node.source()->user_given_name(),
                   .label = node.label()};
  const std::vector<FoundFile> all = node.source()->sampled_files();
  const std::vector<std::optional<FileStamp>> stamps = files.StampsOf(all);
  for (size_t i = 0; i < all.size(); ++i) {
    if (!stamps[i] && IsUrl(all[i].path)) {
      source.listing = 0;
      break;
    }
    const std::string name = StableName(all[i].path);
    source.listing =
        Checksum(Concat(name.substr(name.rfind('/') + 1), '/',
                        stamps[i].value_or(FileStamp()).size, '\n'),
                 source.listing);
  }
  // Evenly spaced, from the first to the last.
  const size_t count = std::min(all.size(), kSampledFiles);
  std::vector<FoundFile> sampled;
  for (size_t i = 0; i < count; ++i) {
    const size_t place = i * (all.size() - 1) / std::max<size_t>(count - 1, 1);
    sampled.push_back({all[place].path, stamps[place]});
    source.paths.push_back(Redact(all[place].path));
  }
  source.samples.resize(count);
  ForEachFile(std::ssize(sampled), ThreadsToOpen(sampled), [&](int64_t i) {
    if (sampled[i].stamp) source.samples[i] = SampleOf(sampled[i]);
    return absl::OkStatus();
  }).IgnoreError();
  return source;
}

SourceSamples SourceSamples::Read(StateReader& state) {
  SourceSamples samples;
  samples.sources_.resize(state.ReadListSize());
  for (Source& source : samples.sources_) {
    source.user_given_name = state.ReadBytes();
    source.listing = static_cast<uint32_t>(state.ReadInt());
    source.samples.resize(state.ReadCount(kSampledFiles));
    for (uint32_t& sample : source.samples)
      sample = static_cast<uint32_t>(state.ReadInt());
  }
  return samples;
}

void SourceSamples::Write(State& state) const {
  state.Write(std::ssize(sources_));
  for (const Source& source : sources_) {
    state.Write(source.user_given_name);
    state.Write(int64_t{source.listing});
    state.Write(std::ssize(source.samples));
    for (const uint32_t sample : source.samples) state.Write(int64_t{sample});
  }
}

std::optional<std::string> SourceSamples::Difference(
    const SourceSamples& saved) const {
  if (sources_.size() != saved.sources_.size()) return std::nullopt;
  for (size_t i = 0; i < sources_.size(); ++i) {
    const Source& own = sources_[i];
    const Source& other = saved.sources_[i];
    if (!other.user_given_name.empty() &&
        own.user_given_name != other.user_given_name) {
      return Concat(own.label, " has the name '",
                    Printable(own.user_given_name), "' here, but '",
                    Printable(other.user_given_name), "' in the state");
    }
    // An array has no files unless it is mapped.
    if (own.samples.size() != other.samples.size()) continue;
    bool are_all_read = true;
    for (size_t file = 0; file < own.samples.size(); ++file) {
      if (own.samples[file] == 0 || other.samples[file] == 0) {
        are_all_read = false;
      } else if (own.samples[file] != other.samples[file]) {
        return Concat(own.paths[file],
                      " has other bytes than when it was saved");
      }
    }
    if (are_all_read && own.listing != other.listing && own.listing != 0 &&
        other.listing != 0)
      return Concat("a file of ", own.label,
                    " has another name or size than when it was saved");
  }
  return std::nullopt;
}

}  // namespace mirrorfeed::internal
