#include "bench/src/jpeg_loop.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "bench/src/photographs.h"

namespace mirrorfeed::bench {
namespace {

struct Crop {
  JDIMENSION left;
  JDIMENSION top;
  JDIMENSION width;
  JDIMENSION height;
};

// With the defaults of random_resized_crop.
Crop DrawCrop(JDIMENSION width, JDIMENSION height, uint64_t seed) {
  std::minstd_rand random(seed * 0x9E3779B97F4A7C15 >> 33);
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = uniform(0.08, 1) * width * height;
    const double ratio = std::exp(uniform(std::log(0.75), -std::log(0.75)));
    const JDIMENSION wide = std::lround(std::sqrt(area * ratio));
    const JDIMENSION high = std::lround(std::sqrt(area / ratio));
    if (wide == 0 || high == 0 || wide > width || high > height) continue;
    return {static_cast<JDIMENSION>(uniform(0, width - wide + 1)),
            static_cast<JDIMENSION>(uniform(0, height - high + 1)), wide, high};
  }
  return {0, 0, width, height};
}

// One thread's. A damaged file ends the process, with libjpeg's message.
class CropDecoder {
 public:
  CropDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_create_decompress(&jpeg_);
  }
  CropDecoder(const CropDecoder&) = delete;
  CropDecoder& operator=(const CropDecoder&) = delete;
  ~CropDecoder() { jpeg_destroy_decompress(&jpeg_); }

  void Decode(const std::filesystem::path& path, uint64_t seed) {
    file_.resize(std::filesystem::file_size(path));
    std::ifstream(path, std::ios::binary).read(file_.data(), std::ssize(file_));
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file_.data()),
                 file_.size());
    jpeg_read_header(&jpeg_, /*require_image=*/TRUE);
    jpeg_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    crop_ = DrawCrop(jpeg_.image_width, jpeg_.image_height, seed);
    jpeg_crop_scanline(&jpeg_, &crop_.left, &crop_.width);
    jpeg_skip_scanlines(&jpeg_, crop_.top);
    const size_t pitch = size_t{3} * crop_.width;
    pixels_.resize(std::max(pixels_.size(), pitch * crop_.height));
    rows_.clear();
    for (size_t y = 0; y < crop_.height; ++y)
      rows_.push_back(&pixels_[y * pitch]);
    for (size_t y = 0; y < rows_.size();)
      y += jpeg_read_scanlines(&jpeg_, &rows_[y], rows_.size() - y);
    jpeg_abort_decompress(&jpeg_);
  }

  // Samples the last crop into the form that the check reads.
  std::vector<float> Normalized() const {
    std::vector<float> values(kCropValues);
    for (int64_t i = 0; i < kCropValues; ++i) {
      const int64_t channel = i % 3;
      const int64_t x = i / 3 % kCropSide * crop_.width / kCropSide;
      const int64_t y = i / 3 / kCropSide * crop_.height / kCropSide;
      values[i] = (rows_[y][3 * x + channel] - kChannelMeans[channel]) /
                  kChannelDeviations[channel];
    }
    return values;
  }

 private:
  jpeg_error_mgr errors_ = {};
  jpeg_decompress_struct jpeg_ = {};
  std::string file_;
  Crop crop_ = {};
  std::vector<JSAMPLE> pixels_;
  std::vector<JSAMPROW> rows_;
};

class JpegLoop final : public Contestant {
 public:
  JpegLoop(const Workload& workload, int threads)
      : workload_(workload), decoders_(threads), order_(workload.rows) {
    if (workload.kind != Workload::Kind::kImages || workload.has_recipe)
      throw std::invalid_argument("libjpeg is a contestant only on images");
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(workload.files)) {
      if (entry.path().extension() == ".jpg") files_.push_back(entry.path());
    }
    if (std::ssize(files_) != workload.rows)
      throw std::invalid_argument("the folder does not have `rows` images");
    std::ranges::sort(files_);
    std::iota(order_.begin(), order_.end(), 0);
  }

  // A step takes far longer than starting its threads does.
  int64_t Next() override {
    first_ = end_ % workload_.rows;
    end_ = std::min(first_ + workload_.batch, workload_.rows);
    if (first_ == 0) std::ranges::shuffle(order_, std::mt19937_64(++epochs_));
    std::atomic<int64_t> next = first_;
    std::vector<std::jthread> threads;
    threads.reserve(decoders_.size());
    for (CropDecoder& decoder : decoders_) {
      threads.emplace_back([&] {
        for (int64_t i = next++; i < end_; i = next++) Decode(i, decoder);
      });
    }
    return end_ - first_;
  }

  // It keeps no crop, so it decodes them again.
  void Inspect(const RowsVisitor& visit) override {
    for (int64_t i = first_; i < end_; ++i) {
      Decode(i, decoders_[0]);
      const std::vector<float> values = decoders_[0].Normalized();
      const auto label = static_cast<std::byte>(order_[i] / kFilesPerClass);
      visit({1, reinterpret_cast<const std::byte*>(values.data()), &label});
    }
  }

  int64_t steps_per_epoch() const override {
    return workload_.steps_per_epoch();
  }
  int64_t steps_ahead() const override { return 0; }
  std::string settings() const override {
    return std::to_string(decoders_.size()) + " threads, the exact DCT";
  }

 private:
  void Decode(int64_t position, CropDecoder& decoder) const {
    decoder.Decode(files_[order_[position]],
                   epochs_ * workload_.rows + position);
  }

  const Workload& workload_;
  std::vector<CropDecoder> decoders_;
  std::vector<std::filesystem::path> files_;
  std::vector<int64_t> order_;
  int64_t epochs_ = 0;
  // The current step's positions in the epoch.
  int64_t first_ = 0;
  int64_t end_ = 0;
};

}  // namespace

std::unique_ptr<Contestant> MakeJpegLoop(const Workload& workload,
                                         int threads) {
  return std::make_unique<JpegLoop>(workload, threads);
}

}  // namespace mirrorfeed::bench
