// Arrow's IPC files and streams. Neither lists its batches' rows, so opening
// one reads the header of each.

#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/type.h>
#include <arrow/util/ubsan.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/mutex.h"
#include "formats/src/arrow/module/host.h"

namespace mirrorfeed::arrow_module {
namespace {

namespace ipc = arrow::ipc;

// Where a message lies.
struct MessagePlace {
  int64_t end() const { return body + body_size; }

  int64_t start = 0;
  int64_t metadata = 0;
  int64_t body = 0;
  int64_t body_size = 0;
  // NONE for the mark that ends a stream.
  ipc::MessageType type = ipc::MessageType::NONE;
  // Of a dictionary.
  int64_t id = 0;
  bool is_delta = false;
};

// A scalar of a flatbuffer's table that Arrow has verified, or else zero. Arrow
// has no call that tells a dictionary's id.
template <typename T>
T FieldOf(const void* table, int number) {
  using arrow::util::SafeLoadAs;
  const auto* const bytes = static_cast<const uint8_t*>(table);
  // It has its own size, that of the table, and where each field lies.
  const uint8_t* const vtable = bytes - SafeLoadAs<int32_t>(bytes);
  const int entry = 4 + 2 * number;
  if (entry >= SafeLoadAs<uint16_t>(vtable)) return 0;
  const auto offset = SafeLoadAs<uint16_t>(vtable + entry);
  return offset == 0 ? 0 : SafeLoadAs<T>(bytes + offset);
}

std::shared_ptr<HostFile> WholeFile() {
  return std::make_shared<HostFile>(0, CallScope::Current().file_size);
}

// A copy, since a mapped file may change once that has been verified.
arrow::Result<std::shared_ptr<arrow::Buffer>> MetadataOf(
    const MessagePlace& place) {
  const int64_t size = place.body - place.metadata;
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                        arrow::AllocateBuffer(size, HostPool()));
  ARROW_RETURN_NOT_OK(
      WholeFile()->ReadAt(place.metadata, size, false, buffer->mutable_data()));
  return buffer;
}

arrow::Result<MessagePlace> MessageAt(int64_t start) {
  const int64_t file_size = CallScope::Current().file_size;
  MessagePlace place = {.start = start, .metadata = start};
  // Since Arrow 0.15, -1 comes before the size.
  int32_t size = -1;
  for (int i = 0; i < 2 && size == -1; ++i) {
    ARROW_RETURN_NOT_OK(
        WholeFile()->ReadAt(place.metadata, sizeof(size), false, &size));
    place.metadata += sizeof(size);
  }
  place.body = place.metadata + size;
  if (size == 0) return place;
  if (size < 0 || place.body > file_size)
    return arrow::Status::IOError("the message at byte ", start,
                                  " passes its end");
  ARROW_ASSIGN_OR_RAISE(const auto metadata, MetadataOf(place));
  ARROW_ASSIGN_OR_RAISE(const auto message,
                        ipc::Message::Open(metadata, nullptr));
  place.body_size = message->body_length();
  place.type = message->type();
  if (place.type == ipc::MessageType::DICTIONARY_BATCH &&
      message->header() != nullptr) {
    // As in Message.fbs.
    place.id = FieldOf<int64_t>(message->header(), 0);
    place.is_delta = FieldOf<uint8_t>(message->header(), 2) != 0;
  }
  if (place.body_size < 0 || place.body_size > file_size - place.body ||
      place.type == ipc::MessageType::NONE)
    return arrow::Status::IOError("the message at byte ", start,
                                  " passes its end");
  return place;
}

ipc::IpcReadOptions OptionsFor(std::vector<int> columns) {
  ipc::IpcReadOptions options;
  options.memory_pool = HostPool();
  options.use_threads = false;
  options.included_fields = std::move(columns);
  return options;
}

// For columns with no dictionary. It reads only their buffers.
arrow::Result<std::shared_ptr<arrow::RecordBatch>> ReadBatch(
    const MessagePlace& place, const std::shared_ptr<arrow::Schema>& schema,
    std::vector<int> columns) {
  ARROW_ASSIGN_OR_RAISE(const auto metadata, MetadataOf(place));
  const ipc::DictionaryMemo no_dictionaries;
  const auto body = std::make_shared<HostFile>(place.body, place.body_size);
  return ipc::ReadRecordBatch(*metadata, schema, &no_dictionaries,
                              OptionsFor(std::move(columns)), body.get());
}

bool HasDictionary(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION)
    return HasDictionary(
        *static_cast<const arrow::ExtensionType&>(type).storage_type());
  return type.id() == arrow::Type::DICTIONARY ||
         std::ranges::any_of(type.fields(), [](const auto& field) {
           return HasDictionary(*field->type());
         });
}

// Some of a stream's messages, as a stream of their own.
class ChosenMessages final : public ipc::MessageReader {
 public:
  explicit ChosenMessages(std::vector<MessagePlace> places)
      : places_(std::move(places)) {}

  arrow::Result<std::unique_ptr<ipc::Message>> ReadNextMessage() override {
    if (next_ == places_.size()) return nullptr;
    const MessagePlace& place = places_[next_++];
    ARROW_ASSIGN_OR_RAISE(const auto metadata, MetadataOf(place));
    return ipc::Message::ReadFrom(place.body, metadata, WholeFile().get());
  }

 private:
  const std::vector<MessagePlace> places_;
  size_t next_ = 0;
};

class IpcFile final : public OpenFile {
 public:
  arrow::Result<std::shared_ptr<arrow::Schema>> Open() override {
    constexpr std::string_view kMagic = "ARROW1";
    ARROW_ASSIGN_OR_RAISE(const auto head,
                          WholeFile()->ReadAt(0, kMagic.size(), true));
    is_stream_ = std::string_view(*head) != kMagic;
    ARROW_RETURN_NOT_OK(is_stream_ ? WalkStream() : FollowFooter());
    for (const MessagePlace& place : batches_) {
      ARROW_ASSIGN_OR_RAISE(
          const auto empty,
          ReadBatch(place, arrow::schema(arrow::FieldVector()), {}));
      AddGroup(empty->num_rows());
    }
    return schema_;
  }

  MirrorfeedArrowExtent Locate(int64_t group, Path /*column*/) const override {
    const MessagePlace& place = batches_[group];
    return {place.start, place.end() - place.start, place.body_size};
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatch>> Read(
      int64_t group, Path column, std::shared_ptr<void>& kept) const override {
    const MessagePlace& place = batches_[group];
    if (!HasDictionary(*schema_->field(column[0])->type()))
      return ReadBatch(place, schema_, {column[0]});
    if (!is_stream_) {
      const internal::MutexLock lock(mutex_);
      auto reader = readers_[column[0]].lock();
      if (reader == nullptr) {
        ARROW_ASSIGN_OR_RAISE(
            reader, ipc::RecordBatchFileReader::Open(WholeFile(),
                                                     OptionsFor({column[0]})));
        readers_[column[0]] = reader;
      }
      ARROW_ASSIGN_OR_RAISE(auto batch,
                            reader->ReadRecordBatch(static_cast<int>(group)));
      kept = std::move(reader);
      return batch;
    }
    ARROW_ASSIGN_OR_RAISE(
        const auto reader,
        ipc::RecordBatchStreamReader::Open(
            std::make_unique<ChosenMessages>(MessagesFor(place)),
            OptionsFor({column[0]})));
    return reader->Next();
  }

 private:
  // A stream may add to a dictionary, or replace it, before any batch.
  std::vector<MessagePlace> MessagesFor(const MessagePlace& batch) const {
    std::vector<MessagePlace> places = {schema_place_};
    for (const auto& [id, parts] : dictionaries_) {
      auto part = std::ranges::lower_bound(parts, batch.start, {},
                                           &MessagePlace::start);
      while (part != parts.begin()) {
        places.push_back(*--part);
        if (!part->is_delta) break;
      }
    }
    // Arrow wants every dictionary before it takes a delta.
    std::ranges::sort(places, {}, [&](const MessagePlace& place) {
      return std::pair(place.is_delta, place.start);
    });
    places.push_back(batch);
    return places;
  }

  arrow::Status WalkStream() {
    const int64_t file_size = CallScope::Current().file_size;
    std::vector<MessagePlace> others;
    for (int64_t start = 0;;) {
      if (start == file_size)
        return arrow::Status::IOError("it lacks the mark that ends a stream");
      ARROW_ASSIGN_OR_RAISE(const MessagePlace place, MessageAt(start));
      start = place.end();
      if (place.type == ipc::MessageType::RECORD_BATCH) {
        batches_.push_back(place);
      } else if (place.type == ipc::MessageType::DICTIONARY_BATCH) {
        dictionaries_[place.id].push_back(place);
      } else if (place.type != ipc::MessageType::NONE) {
        others.push_back(place);
      } else if (start < file_size) {
        return arrow::Status::IOError(
            "more follows the end of its stream, at byte ", start);
      } else {
        break;
      }
    }
    ARROW_ASSIGN_OR_RAISE(
        const auto reader,
        ipc::RecordBatchStreamReader::Open(
            std::make_unique<ChosenMessages>(others), OptionsFor({})));
    schema_place_ = others.at(0);
    schema_ = reader->schema();
    return CheckByteOrder(reader->stats());
  }

  // Arrow's reader does not tell where the footer says that a batch lies. So it
  // is asked for each, and stopped when it gets there.
  arrow::Status FollowFooter() {
    const std::shared_ptr<HostFile> file = WholeFile();
    ARROW_ASSIGN_OR_RAISE(const auto reader, ipc::RecordBatchFileReader::Open(
                                                 file, OptionsFor({})));
    schema_ = reader->schema();
    file->before_read = [this](int64_t offset) {
      const arrow::Result<MessagePlace> place = MessageAt(offset);
      if (!place.ok() || place->type != ipc::MessageType::RECORD_BATCH)
        return arrow::Status::OK();
      batches_.push_back(*place);
      return arrow::Status::Cancelled("it has been found");
    };
    for (int i = 0; i < reader->num_record_batches(); ++i) {
      const arrow::Status status = reader->ReadRecordBatch(i).status();
      if (std::ssize(batches_) == i + 1 && status.IsCancelled()) continue;
      return arrow::Status::IOError(
          "batch ", i, " is not where the footer says: ", status.message());
    }
    return CheckByteOrder(reader->stats());
  }

  static arrow::Status CheckByteOrder(const ipc::ReadStats& stats) {
    if (stats.original_endianness == arrow::Endianness::Native)
      return arrow::Status::OK();
    return arrow::Status::NotImplemented("its numbers are big-endian");
  }

  bool is_stream_ = false;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<MessagePlace> batches_;
  // These are a stream's. Each id has its messages in order.
  MessagePlace schema_place_;
  std::map<int64_t, std::vector<MessagePlace>> dictionaries_;
  mutable internal::Mutex mutex_;
  // By column. Each holds its dictionaries while any of its batches lives.
  mutable std::map<int32_t, std::weak_ptr<ipc::RecordBatchFileReader>> readers_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<OpenFile> MakeIpcFile() { return std::make_unique<IpcFile>(); }

}  // namespace mirrorfeed::arrow_module
