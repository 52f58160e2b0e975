// Calls the file system interface for the tests in this folder. Each line of
// its input is a command with its arguments, and is answered by one line: "OK"
// and the results, or the error. Tabs separate fields, which are C-escaped.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "base/interface/thread_name.h"
#include "io/interface/file_system.h"
#include "io/interface/find_files.h"

namespace mirrorfeed::internal {
namespace {

using Fields = std::vector<std::string>;

std::string TextOf(const std::optional<FileStamp>& stamp) {
  return stamp ? Concat(stamp->size, " ", stamp->version) : "";
}

std::string TextOf(FileType type) {
  return type == FileType::kFolder ? "folder" : "file";
}

absl::StatusOr<std::string> ReadRange(const RandomAccessFile& file,
                                      int64_t offset, int64_t size) {
  std::string bytes(size, '\0');
  MF_ASSIGN_OR_RETURN(const int64_t count, file.Read(offset, bytes));
  MF_RETURN_IF_ERROR(file.CheckUnchanged());
  bytes.resize(count);
  return bytes;
}

// Reads all of `file` in pieces, and returns its CRC-32.
absl::StatusOr<uint32_t> ReadInParallel(const RandomAccessFile& file,
                                        int threads, int64_t piece) {
  std::string bytes(file.size(), '\0');
  std::vector<absl::Status> results(threads);
  std::atomic<int64_t> next = 0;
  std::vector<std::jthread> readers;
  for (absl::Status& result : results) {
    readers.emplace_back([&] {
      for (int64_t at = 0;
           result.ok() && (at = next.fetch_add(piece)) < file.size();) {
        const int64_t size = std::min(piece, file.size() - at);
        result = file.Read(at, std::span(bytes).subspan(at, size)).status();
      }
    });
  }
  readers.clear();
  for (const absl::Status& result : results) MF_RETURN_IF_ERROR(result);
  return Checksum(bytes);
}

// Children read `file` while threads of their parent do.
absl::Status ReadAcrossForks(const RandomAccessFile& file, int children) {
  constexpr int64_t kPiece = 16 << 10;
  MF_ASSIGN_OR_RETURN(const uint32_t expected, ReadInParallel(file, 4, kPiece));
  const auto is_right = [&] {
    const absl::StatusOr<uint32_t> read = ReadInParallel(file, 4, kPiece);
    return read.ok() && *read == expected;
  };
  std::atomic<bool> has_failed = false;
  std::jthread parent([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!is_right()) has_failed = true;
    }
  });
  for (int i = 0; i < children; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(is_right() ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    if (status != 0) has_failed = true;
  }
  parent = {};
  return has_failed ? absl::InternalError("a read failed") : absl::OkStatus();
}

class Probe {
 public:
  absl::StatusOr<Fields> Run(const Fields& words) {
    const std::string& command = words.at(0);
    const auto number = [&](size_t i) { return std::stoll(words.at(i)); };
    if (command == "open") return Open(words);
    if (command == "read") {
      MF_ASSIGN_OR_RETURN(std::string bytes,
                          ReadRange(*file_, number(1), number(2)));
      return Fields{std::move(bytes)};
    }
    if (command == "read_all") {
      MF_ASSIGN_OR_RETURN(const uint32_t checksum,
                          ReadInParallel(*file_, number(1), number(2)));
      return Fields{Concat(checksum)};
    }
    if (command == "fork") return Done(ReadAcrossForks(*file_, number(1)));
    if (command == "until_told") return RunUntilTold(words);
    if (command == "in_engine") return RunInEngine(words);
    if (command == "setenv") {
      setenv(words.at(1).c_str(), words.at(2).c_str(), 1);
      return Fields();
    }
    if (command == "find") return Find(words);
    if (command == "describe") return Fields{Describe(words.at(1))};
    return RunOnPath(command, words.at(1));
  }

 private:
  static absl::StatusOr<Fields> Done(const absl::Status& status) {
    MF_RETURN_IF_ERROR(status);
    return Fields();
  }

  absl::StatusOr<Fields> Open(const Fields& words) {
    FoundFile found = {words.at(1)};
    if (words.size() > 2)
      found.stamp = {std::stoll(words.at(2)), std::stoll(words.at(3))};
    // OpenFile would add the disk cache.
    MF_ASSIGN_OR_RETURN(file_, FileSystem::For(found.path).Open(found));
    return Fields{TextOf(file_->stamp())};
  }

  // Runs the rest of the line, and stops it at the next line of input.
  absl::StatusOr<Fields> RunUntilTold(const Fields& words) {
    absl::StatusOr<Fields> result;
    {
      const std::jthread thread([&](const std::stop_token& stop) {
        const StopScope scope(stop);
        result = Run({words.begin() + 1, words.end()});
      });
      std::string line;
      std::getline(std::cin, line);
    }
    return result;
  }

  // Runs the rest of the line as a feed's thread, while `environ` dangles as it
  // does within a setenv.
  absl::StatusOr<Fields> RunInEngine(const Fields& words) {
    void* const nowhere =
        mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    absl::StatusOr<Fields> result;
    std::thread([&] {
      NameThisThread(kReadThread);
      char** const own = std::exchange(environ, static_cast<char**>(nowhere));
      result = Run({words.begin() + 1, words.end()});
      environ = own;
    }).join();
    munmap(nowhere, 1);
    return result;
  }

  static absl::StatusOr<Fields> Find(const Fields& words) {
    Files files(words.at(1));
    if (words.size() > 2) files.folder = words[2];
    MF_ASSIGN_OR_RETURN(const std::vector<FoundFile> found, FindFiles(files));
    Fields fields;
    for (const FoundFile& file : found)
      fields.insert(fields.end(), {file.path, TextOf(file.stamp)});
    return fields;
  }

  static absl::StatusOr<Fields> RunOnPath(const std::string& command,
                                          const std::string& path) {
    const FileSystem& system = FileSystem::For(path);
    if (command == "check_listed") return Done(system.CheckListed(path));
    if (command == "stat") {
      const std::optional<FileStatus> status = system.Stat(path);
      return Fields{status ? TextOf(status->type) : "none"};
    }
    if (command != "list") return InvalidArgument("no such command");
    MF_ASSIGN_OR_RETURN(const auto entries, system.List(path));
    Fields fields;
    for (const FolderEntry& entry : entries) {
      fields.insert(fields.end(), {entry.name, TextOf(entry.type.value()),
                                   TextOf(entry.stamp)});
    }
    return fields;
  }

  FilePtr file_;
};

void Serve() {
  Probe probe;
  for (std::string line; std::getline(std::cin, line);) {
    Fields words = absl::StrSplit(line, '\t');
    for (std::string& word : words) absl::CUnescape(std::string(word), &word);
    const absl::StatusOr<Fields> result = probe.Run(words);
    const absl::Status& status = result.status();
    std::cout << absl::StatusCodeToString(status.code());
    for (const std::string& field :
         result.value_or(Fields{IsStorageFailure(status) ? "storage" : "",
                                std::string(status.message())}))
      std::cout << '\t' << absl::CEscape(field);
    std::cout << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace mirrorfeed::internal

int main() { mirrorfeed::internal::Serve(); }
