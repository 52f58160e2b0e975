#include "bench/src/data_files.h"

#include <isa-l/crc.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/src/photographs.h"
#include "bench/src/synthetic_jpeg.h"

namespace mirrorfeed::bench {
namespace {

template <typename Writer>
void WriteOnce(const std::filesystem::path& path, Writer write) {
  if (path.parent_path().empty())
    throw std::invalid_argument("this workload needs folder=");
  if (std::filesystem::exists(path)) return;
  const std::string partial = path.native() + ".partial";
  std::ofstream out(partial, std::ios::binary);
  write(out);
  out.close();
  if (!out) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + partial);
  }
  std::filesystem::rename(partial, path);
}

std::string ExampleOf(int64_t row) {
  std::string example;
  protozero::pbf_writer outer(example);
  protozero::pbf_writer features(outer, 1);
  const auto add = [&features](const char* name, int kind, auto fill) {
    protozero::pbf_writer entry(features, 1);
    entry.add_string(1, name);
    protozero::pbf_writer feature(entry, 2);
    protozero::pbf_writer list(feature, kind);
    fill(list);
  };
  const auto floats = FloatsOfRecord(row);
  const std::array<int64_t, 1> label = {LabelOfRecord(row)};
  add("label", 3, [&](auto& list) {
    list.add_packed_int64(1, label.begin(), label.end());
  });
  add("value", 2, [&](auto& list) {
    list.add_packed_float(1, floats.begin(), floats.end());
  });
  features.commit();
  return example;
}

void WriteWithChecksum(void* data, int size, std::ostream& out) {
  const uint32_t masked =
      std::rotr(~crc32_iscsi(static_cast<unsigned char*>(data), size, ~0U),
                15) +
      0xa282ead8;
  out.write(static_cast<char*>(data), size)
      .write(reinterpret_cast<const char*>(&masked), sizeof(masked));
}

}  // namespace

std::array<float, kRecordFloats> FloatsOfRecord(int64_t row) {
  std::array<float, kRecordFloats> floats;
  for (int64_t i = 0; i < kRecordFloats; ++i)
    floats[i] = (row * kRecordFloats + i) * uint64_t{0x9E3779B97F4A7C15} >> 40;
  return floats;
}

TemporaryFolder::TemporaryFolder() {
  std::string name =
      std::filesystem::temp_directory_path() / "mirrorfeed-bench-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot make " + name);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path WriteRecords(const std::filesystem::path& folder,
                                   int64_t rows) {
  const std::string stem = std::to_string(rows) + "-";
  for (int64_t file = 0; file < kRecordFiles; ++file) {
    WriteOnce(folder / (stem + std::to_string(file) + ".tfrecord"),
              [&](std::ostream& out) {
                for (int64_t row = rows * file / kRecordFiles;
                     row < rows * (file + 1) / kRecordFiles; ++row) {
                  std::string example = ExampleOf(row);
                  uint64_t length = example.size();
                  WriteWithChecksum(&length, sizeof(length), out);
                  WriteWithChecksum(example.data(), static_cast<int>(length),
                                    out);
                }
              });
  }
  return folder / (stem + "*.tfrecord");
}

std::filesystem::path WriteTokens(const std::filesystem::path& folder,
                                  int64_t windows) {
  std::filesystem::path path = folder / (std::to_string(windows) + ".tokens");
  WriteOnce(path, [windows](std::ostream& out) {
    std::array<uint64_t, kWindowTokens / 4> words;
    for (uint64_t window = 0, count = 0; std::cmp_less(window, windows);
         ++window) {
      for (uint64_t& word : words) word = Mix(++count);
      out.write(reinterpret_cast<const char*>(words.data()), sizeof(words));
    }
    out.write("\1\0", 2);  // The last window's last target.
  });
  return path;
}

std::filesystem::path WriteJpegs(const std::filesystem::path& folder,
                                 int64_t count) {
  // Later files repeat these, since making one takes longer than feeding it.
  constexpr int64_t kDistinctFiles = 4 * kFilesPerClass;
  std::filesystem::path classes = folder / std::to_string(count);
  std::vector<std::string> distinct;
  for (int64_t file = 0; file < count; ++file) {
    if (file < kDistinctFiles) distinct.push_back(SyntheticJpeg(file));
    const std::filesystem::path path =
        classes / absl::StrFormat("%05d/%02d.jpg", file / kFilesPerClass,
                                  file % kFilesPerClass);
    std::filesystem::create_directories(path.parent_path());
    WriteOnce(path, [&](std::ostream& out) {
      out << distinct[file % kDistinctFiles];
    });
  }
  return classes;
}

}  // namespace mirrorfeed::bench
