#include "formats/src/arrow/module/host.h"

#include <arrow/buffer.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

namespace mirrorfeed::arrow_module {
namespace {

thread_local const MirrorfeedArrowCall* current_call = nullptr;

// What lies before each allocation, which may be freed long after its call.
struct alignas(64) AllocationHeader {
  void* owner;
  void (*release)(void* owner);
  int64_t capacity;
};

class HostMemoryPool final : public arrow::MemoryPool {
 public:
  arrow::Status Allocate(int64_t size, int64_t alignment,
                         uint8_t** out) override {
    constexpr int64_t kHeaderBytes = sizeof(AllocationHeader);
    if (size < 0 || size > std::numeric_limits<int64_t>::max() / 2 ||
        alignment > kHeaderBytes)
      return arrow::Status::Invalid("it claims a size of ", size, " bytes");
    const MirrorfeedArrowCall& call = CallScope::Current();
    void* owner = nullptr;
    void* const memory =
        call.allocate(call.context, kHeaderBytes + size, &owner);
    if (memory == nullptr) return arrow::Status::OutOfMemory("no memory");
    *out = reinterpret_cast<uint8_t*>(
        new (memory) AllocationHeader{owner, call.release, size} + 1);
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(int64_t old_size, int64_t new_size,
                           int64_t alignment, uint8_t** data) override {
    // Saving a little would not be worth the copy.
    const int64_t capacity = HeaderOf(*data).capacity;
    if (new_size <= capacity && new_size > capacity / 2)
      return arrow::Status::OK();
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, &moved));
    std::memcpy(moved, *data, std::min(old_size, new_size));
    Free(std::exchange(*data, moved), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* data, int64_t /*size*/, int64_t /*alignment*/) override {
    HeaderOf(data).release(HeaderOf(data).owner);
  }

  // The library does the counting.
  int64_t bytes_allocated() const override { return 0; }
  int64_t total_bytes_allocated() const override { return 0; }
  int64_t num_allocations() const override { return 0; }
  std::string backend_name() const override { return "mirrorfeed"; }

 private:
  static const AllocationHeader& HeaderOf(const uint8_t* data) {
    return reinterpret_cast<const AllocationHeader*>(data)[-1];
  }
};

}  // namespace

CallScope::CallScope(const MirrorfeedArrowCall& call) { current_call = &call; }
CallScope::~CallScope() { current_call = nullptr; }

const MirrorfeedArrowCall& CallScope::Current() {
  if (current_call == nullptr)
    throw std::logic_error("Arrow has used a thread of its own");
  return *current_call;
}

arrow::MemoryPool* HostPool() {
  static auto* const pool = new HostMemoryPool;
  return pool;
}

arrow::Status HostFile::Seek(int64_t position) {
  position_ = position;
  return arrow::Status::OK();
}

arrow::Result<int64_t> HostFile::Read(int64_t count, void* out) {
  ARROW_ASSIGN_OR_RAISE(count, ReadAt(position_, count, true, out));
  position_ += count;
  return count;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> HostFile::Read(int64_t count) {
  ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, count, true));
  position_ += buffer->size();
  return buffer;
}

arrow::Result<int64_t> HostFile::ReadAt(int64_t position, int64_t count,
                                        bool may_be_short, void* out) {
  ARROW_ASSIGN_OR_RAISE(count, Admit(position, count, may_be_short));
  ARROW_RETURN_NOT_OK(Copy(position, count, out));
  return count;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> HostFile::ReadAt(
    int64_t position, int64_t count, bool may_be_short) {
  ARROW_ASSIGN_OR_RAISE(count, Admit(position, count, may_be_short));
  if (const void* const mapped = CallScope::Current().mapped) {
    return std::make_shared<arrow::Buffer>(
        static_cast<const uint8_t*>(mapped) + start_ + position, count);
  }
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                        arrow::AllocateBuffer(count, HostPool()));
  ARROW_RETURN_NOT_OK(Copy(position, count, buffer->mutable_data()));
  return buffer;
}

arrow::Future<std::shared_ptr<arrow::Buffer>> HostFile::ReadAsync(
    const arrow::io::IOContext& /*context*/, int64_t position, int64_t count,
    bool may_be_short) {
  return ReadAt(position, count, may_be_short);
}

arrow::Result<int64_t> HostFile::Admit(int64_t position, int64_t count,
                                       bool may_be_short) const {
  if (position < 0 || count < 0 || position > size_ ||
      (!may_be_short && count > size_ - position))
    return arrow::Status::IOError("it refers to bytes past its end");
  if (before_read != nullptr) ARROW_RETURN_NOT_OK(before_read(position));
  return std::min(count, size_ - position);
}

arrow::Status HostFile::Copy(int64_t position, int64_t count, void* out) const {
  const MirrorfeedArrowCall& call = CallScope::Current();
  if (count == 0) return arrow::Status::OK();
  if (call.mapped != nullptr) {
    std::memcpy(out, static_cast<const char*>(call.mapped) + start_ + position,
                count);
  } else if (!call.read(call.context, start_ + position, count, out)) {
    return arrow::Status::IOError("it cannot be read");
  }
  return arrow::Status::OK();
}

}  // namespace mirrorfeed::arrow_module
