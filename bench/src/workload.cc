#include "bench/src/workload.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <iterator>
#include <numeric>
#include <stdexcept>
#include <string>

#include "bench/src/photographs.h"
#include "mirrorfeed/array_files.h"

namespace mirrorfeed::bench {
namespace {

constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

Tensor RandomTensor(DType dtype, const Shape& shape) {
  const auto fill = [dtype](const MutableTensorView& out) {
    // With the exponent's top bit clear, a double is finite.
    const uint64_t mask =
        dtype == DType::kComplex128 ? ~(uint64_t{1} << 62) : ~uint64_t{0};
    const int64_t size = out.byte_size();
    std::byte* const bytes = out.bytes();
    const auto word = [&](int64_t at) {
      return Mix((size + at) * kGoldenRatio) & mask;
    };
    int64_t at = 0;
    for (; at + 8 <= size; at += 8) {
      const uint64_t bits = word(at);
      std::memcpy(bytes + at, &bits, 8);
    }
    for (; at < size; ++at) bytes[at] = static_cast<std::byte>(word(at));
    return absl::OkStatus();
  };
  return Tensor::Create(dtype, shape, fill).value();
}

// Each word has a weight of its own, so that a row whose words have changed
// places has another hash.
uint64_t HashRow(const void* row, int64_t size, std::byte label = {}) {
  auto sum = static_cast<uint64_t>(label);
  for (int64_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    const std::byte* const bytes = static_cast<const std::byte*>(row) + at;
    if (size - at >= 8) {
      std::memcpy(&word, bytes, 8);
    } else {
      std::memcpy(&word, bytes, size - at);
    }
    sum += word * ((at + 1) * kGoldenRatio);
  }
  return Mix(sum);
}

// Hashes the pixels that a normalised image came from, since contestants may
// differ in the last bit of a float.
uint64_t HashNormalized(const std::byte* row, std::byte label) {
  constexpr float kTolerance = 1e-3F;
  std::array<uint8_t, kPixels> pixels;
  for (int64_t i = 0; i < kPixels; ++i) {
    const float pixel =
        reinterpret_cast<const float*>(row)[i] * kPixelDeviation + kPixelMean;
    if (std::isnan(pixel) || pixel <= -1 || pixel >= 255.5F) return 0;
    pixels[i] = static_cast<uint8_t>(pixel + kTolerance);
    if (std::abs(pixel - pixels[i]) > kTolerance) return 0;
  }
  return HashRow(pixels.data(), kPixels, label);
}

uint64_t HashWindow(const void* inputs, const void* targets) {
  constexpr int64_t kBytes = kWindowTokens * sizeof(int32_t);
  return Mix(HashRow(inputs, kBytes) + 3 * HashRow(targets, kBytes));
}

// A crop is random, so all that can be hashed is the file that it came from.
uint64_t HashPhotograph(int64_t place_in_class, std::byte label) {
  return Mix(Mix(place_in_class + 1) + static_cast<uint64_t>(label));
}

uint64_t HashCrop(const std::byte* row, std::byte label) {
  const std::optional<int64_t> place =
      PlaceInClass({reinterpret_cast<const float*>(row), kCropValues});
  return place ? HashPhotograph(*place, label) : 0;
}

int64_t BytesOfRecordFiles(const std::filesystem::path& folder, int64_t rows) {
  int64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().filename().native().starts_with(std::to_string(rows) +
                                                    "-") &&
        file.path().extension() == ".tfrecord") {
      bytes += static_cast<int64_t>(file.file_size());
    }
  }
  return bytes;
}

uint64_t HashSourceRow(const Workload& workload, int64_t row) {
  if (workload.kind == Workload::Kind::kImages) {
    return HashPhotograph(row % kFilesPerClass,
                          static_cast<std::byte>(row / kFilesPerClass));
  }
  if (workload.kind == Workload::Kind::kRecords) {
    return HashRow(FloatsOfRecord(row).data(), workload.row_bytes(),
                   std::byte{LabelOfRecord(row)});
  }
  if (workload.kind == Workload::Kind::kTokens) {
    std::array<int32_t, kWindowTokens + 1> tokens;
    std::copy_n(workload.values->data<uint16_t>() + row * kWindowTokens,
                tokens.size(), tokens.begin());
    return HashWindow(tokens.data(), tokens.data() + 1);
  }
  if (workload.kind == Workload::Kind::kCheapMap) {
    const int64_t value = row + 1;
    return HashRow(&value, sizeof(value));
  }
  if (workload.kind == Workload::Kind::kSmallImages) {
    return HashRow(workload.values->bytes() + row * kPixels, kPixels,
                   workload.labels->bytes()[row]);
  }
  return HashRow(workload.values->bytes() + row * workload.row_bytes(),
                 workload.row_bytes());
}

Workload FashionMnist(const std::filesystem::path& folder, int64_t batch) {
  const Tensor images = ReadIdx(folder / "t10k-images-idx3-ubyte.gz").value();
  const Tensor labels = ReadIdx(folder / "t10k-labels-idx1-ubyte.gz").value();
  const int64_t rows = labels.shape().value_count();
  if (rows == 0 || images.shape() != Shape{rows, 28, 28} ||
      images.dtype() != DType::kUInt8 || labels.dtype() != DType::kUInt8) {
    throw std::invalid_argument(
        folder.native() +
        " must have uint8 images of 28 x 28, and a label each");
  }
  return {Workload::Kind::kSmallImages, rows, batch, images, labels};
}

}  // namespace

Workload Workload::Make(const Options& options) {
  const std::string& name = options.workload;
  const int64_t rows = options.rows;
  const int64_t batch = options.batch;
  if (rows < 1 || batch < 1) {
    throw std::invalid_argument("rows and batch must be at least 1");
  }
  if (name == "cheap-map") return {Kind::kCheapMap, rows, batch};
  if (name == "records")
    return {.kind = Kind::kRecords,
            .rows = rows,
            .batch = batch,
            .files = WriteRecords(options.folder, rows),
            .mapped_bytes = options.stage != "shuffle"
                                ? BytesOfRecordFiles(options.folder, rows)
                                : 0};
  if (name == "images" || name == "images-recipe") {
    if (options.folder.empty()) {
      throw std::invalid_argument(name +
                                  " needs folder=; see bench/photographs.py");
    }
    return {.kind = Kind::kImages,
            .rows = rows,
            .batch = batch,
            .files = options.folder,
            .has_recipe = name == "images-recipe"};
  }
  if (name == "sized-rows") {
    if (options.row_bytes < 1)
      throw std::invalid_argument("row_bytes must be at least 1");
    return {Kind::kSizedRows, rows, batch,
            RandomTensor(DType::kUInt8, {rows, options.row_bytes})};
  }
  if (name == "tokens") {
    const std::filesystem::path file = WriteTokens(options.folder, rows);
    return {.kind = Kind::kTokens,
            .rows = rows,
            .batch = batch,
            .values = ReadRaw(file, DType::kUInt16).value(),
            .files = file};
  }
  if (name == "small-images" && !options.fashion_mnist.empty())
    return FashionMnist(options.fashion_mnist, batch);
  if (name == "small-images") {
    return {Kind::kSmallImages, rows, batch,
            RandomTensor(DType::kUInt8, {rows, 28, 28}),
            RandomTensor(DType::kUInt8, {rows})};
  }
  if (name != "slices" && name != "slices-batched") {
    throw std::invalid_argument("unknown workload " + name);
  }
  if (name == "slices-batched" && rows % batch != 0) {
    throw std::invalid_argument("slices-batched needs whole batches");
  }
  return {name == "slices" ? Kind::kSlices : Kind::kSlicesBatched, rows, batch,
          RandomTensor(DType::kComplex128, {rows, 10, 2})};
}

int64_t Workload::row_bytes() const {
  if (kind == Kind::kCheapMap) return sizeof(int64_t);
  if (kind == Kind::kRecords) return kRecordFloats * sizeof(float);
  if (kind == Kind::kTokens) return kWindowTokens * sizeof(int32_t);
  if (kind == Kind::kImages) return kCropValues * sizeof(float);
  if (kind == Kind::kSizedRows) return values->shape()[1];
  return kind == Kind::kSmallImages ? kPixels * sizeof(float) : kSliceBytes;
}

int64_t Workload::delivered_bytes() const {
  if (kind == Kind::kTokens) return 2 * row_bytes();
  if (kind == Kind::kSmallImages) return row_bytes() + sizeof(uint8_t);
  if (has_recipe) return row_bytes() + kRecipeClasses * int64_t{sizeof(float)};
  const bool has_label = kind == Kind::kRecords || kind == Kind::kImages;
  return row_bytes() + (has_label ? sizeof(int64_t) : 0);
}

int64_t Workload::source_bytes() const {
  return mapped_bytes + (values ? values->byte_size() : 0) +
         (labels ? labels->byte_size() : 0);
}

bool Workload::DeliversItsSource() const {
  return kind == Kind::kSlices || kind == Kind::kSlicesBatched ||
         kind == Kind::kSizedRows;
}

Audit::Audit(const Workload& workload, int64_t copies)
    : workload_(workload), copies_(copies), source_hashes_(*workload.hashes) {
  for (int64_t row = std::ssize(source_hashes_); row < workload.rows; ++row)
    workload.hashes->push_back(HashSourceRow(workload, row));
  if (workload.has_recipe) tally_.emplace(workload.batch);
}

void Audit::Add(const Rows& rows) {
  if (tally_) {
    tally_->Add(rows);
    rows_ += rows.count;
    return;
  }
  const int64_t row_bytes = workload_.row_bytes();
  for (int64_t i = 0; i < rows.count; ++i, ++rows_) {
    const std::byte* const row = rows.values + i * row_bytes;
    const std::byte label =
        rows.labels != nullptr ? rows.labels[i] : std::byte{};
    uint64_t hash = 0;
    if (workload_.kind == Workload::Kind::kSmallImages) {
      hash = HashNormalized(row, label);
    } else if (workload_.kind == Workload::Kind::kImages) {
      hash = HashCrop(row, label);
    } else if (workload_.kind == Workload::Kind::kTokens) {
      hash = HashWindow(row, rows.targets + i * row_bytes);
    } else {
      hash = HashRow(row, row_bytes, label);
    }
    checksum_ += hash;
    if (rows_ < std::ssize(source_hashes_) && hash == source_hashes_[rows_]) {
      ++rows_in_place_;
    }
  }
}

uint64_t Audit::source_checksum() const {
  return copies_ * std::reduce(source_hashes_.begin(), source_hashes_.end());
}

}  // namespace mirrorfeed::bench
