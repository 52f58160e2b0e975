#include "bench/src/options.h"

#include <charconv>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "mirrorfeed/strategy.h"

namespace mirrorfeed::bench {
namespace {

template <typename Number>
Number ParseNumber(const std::string& key, const std::string& text) {
  Number number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || !(number >= 0)) {
    throw std::invalid_argument(key + " cannot be '" + text + "'");
  }
  return number;
}

void Set(const std::string& key, const std::string& value, Options& options) {
  if (key == "device") {
    options.devices = {value};
    return;
  }
  for (const auto& [name, text] : {std::pair{"contestant", &options.contestant},
                                   {"stage", &options.stage},
                                   {"path", &options.path},
                                   {"decoder", &options.decoder},
                                   {"folder", &options.folder}}) {
    if (key != name) continue;
    *text = value;
    return;
  }
  for (const auto& [name, count] :
       {std::pair{"rows", &options.rows},
        {"batch", &options.batch},
        {"row_bytes", &options.row_bytes},
        {"threads", &options.threads},
        {"slots", &options.slots},
        {"steps_per_slot", &options.steps_per_slot},
        {"tune", &options.tune},
        {"replicas", &options.replicas},
        {"workers", &options.workers},
        {"variant", &options.variant},
        {"permutes", &options.permutes},
        {"pause_microseconds", &options.pause_microseconds},
        {"kernel_iterations", &options.kernel_iterations},
        {"check", &options.check},
        {"serve", &options.serve}}) {
    if (key != name) continue;
    *count = ParseNumber<int64_t>(key, value);
    return;
  }
  if (key != "seconds") {
    throw std::invalid_argument("unknown key '" + key + "'; see --help");
  }
  options.seconds = ParseNumber<double>(key, value);
}

}  // namespace

Options Options::For(const std::string& name) {
  if (name == "slices" || name == "slices-batched") {
    return {
        .workload = name, .stage = "shuffle", .rows = 2'560'000, .batch = 4096};
  }
  if (name == "cheap-map") {
    return {.workload = name,
            .stage = "built-in",
            .rows = 4'096'000,
            .batch = 1024};
  }
  if (name == "small-images") {
    return {.workload = name, .stage = "shuffle", .rows = 60'000, .batch = 256};
  }
  if (name == "records")
    return {
        .workload = name, .stage = "shuffle", .rows = 400'000, .batch = 1024};
  if (name == "tokens")
    return {.workload = name,
            .stage = "global_shuffle",
            .rows = 1 << 20,
            .batch = 512};
  if (name == "images" || name == "images-recipe") {
    return {.workload = name,
            .stage = "global_shuffle",
            .rows = 2048,
            .batch = 256};
  }
  if (name == "sized-rows") {
    return {.workload = name,
            .stage = "global_shuffle",
            .rows = 1 << 20,
            .batch = 4096};
  }
  throw std::invalid_argument("unknown workload '" + name + "'; see --help");
}

Options Options::Parse(std::span<char* const> words) {
  Options options = For(words.front());
  options.devices.clear();
  for (const std::string word : words.subspan(1)) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      throw std::invalid_argument("expected KEY=VALUE, got '" + word + "'");
    }
    Set(word.substr(0, equals), word.substr(equals + 1), options);
  }
  if (options.devices.empty()) {
    options.devices = {options.path == "host" ? "host" : "cuda:0"};
  }
  return options;
}

int64_t Options::thread_count() const {
  return threads != 0 ? threads : DefaultThreads();
}

int DefaultThreads() {
  return MirroredStrategy::Create({.devices = {"host"}, .workers = 1})
      .value()
      .threads();
}

}  // namespace mirrorfeed::bench
