#ifndef MIRRORFEED_FORMATS_SRC_ARROW_MODULE_HOST_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_MODULE_HOST_H_

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/result.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "formats/src/arrow/arrow_abi.h"

namespace mirrorfeed::arrow_module {

// While one lives, this thread's HostFiles and HostPool use that call. Arrow's
// readers are kept from call to call, and start no threads here.
class CallScope {
 public:
  explicit CallScope(const MirrorfeedArrowCall& call);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  static const MirrorfeedArrowCall& Current();
};

arrow::MemoryPool* HostPool();

// A range of the current call's file.
class HostFile final : public arrow::io::RandomAccessFile {
 public:
  HostFile(int64_t start, int64_t size) : start_(start), size_(size) {}

  // It is called with the offset of each read, and may refuse that.
  std::function<arrow::Status(int64_t)> before_read;

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Seek(int64_t position) override;
  arrow::Result<int64_t> Read(int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override;

  using RandomAccessFile::ReadAsync;
  using RandomAccessFile::ReadAt;
  arrow::Result<int64_t> ReadAt(int64_t position, int64_t count,
                                bool may_be_short, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(
      int64_t position, int64_t count, bool may_be_short) override;
  arrow::Future<std::shared_ptr<arrow::Buffer>> ReadAsync(
      const arrow::io::IOContext& context, int64_t position, int64_t count,
      bool may_be_short) override;

 private:
  // How many of those bytes there are.
  arrow::Result<int64_t> Admit(int64_t position, int64_t count,
                               bool may_be_short) const;
  arrow::Status Copy(int64_t position, int64_t count, void* out) const;

  const int64_t start_;
  const int64_t size_;
  int64_t position_ = 0;
};

// Thread-safe, once it is open. It may throw.
class OpenFile : public MirrorfeedArrowFile {
 public:
  using Path = std::span<const int32_t>;

  OpenFile() : MirrorfeedArrowFile() {}
  virtual ~OpenFile() = default;

  // As in MirrorfeedArrowApi. `kept` will live as long as the batch.
  virtual arrow::Result<std::shared_ptr<arrow::Schema>> Open() = 0;
  virtual MirrorfeedArrowExtent Locate(int64_t group, Path column) const = 0;
  virtual arrow::Result<std::shared_ptr<arrow::RecordBatch>> Read(
      int64_t group, Path column, std::shared_ptr<void>& kept) const = 0;

 protected:
  void AddGroup(int64_t rows) {
    rows_.push_back(rows);
    group_count = std::ssize(rows_);
    group_rows = rows_.data();
  }

 private:
  std::vector<int64_t> rows_;
};

std::unique_ptr<OpenFile> MakeParquetFile();
std::unique_ptr<OpenFile> MakeIpcFile();

}  // namespace mirrorfeed::arrow_module

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_MODULE_HOST_H_
