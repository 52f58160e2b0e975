#include "bench/src/hand_loop.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "bench/src/hand_kernels.h"
#include "kernels/interface/row_order.h"

namespace mirrorfeed::bench {
namespace {

constexpr int64_t kTaskBytes = 256 << 10;

constexpr std::array kStoreNames = {"memcpy", "vector stores",
                                    "streaming stores"};

constexpr std::array<Variant, kHandLoopVariants> kVariants = {
    {{Stores::kMemcpy, 2, 12288, 2},
     {Stores::kMemcpy, 16, 4096, 1},
     {Stores::kVector, 1, 2048, 1},
     {Stores::kVector, 1, 4096, 1},
     {Stores::kVector, 4, 4096, 1},
     {Stores::kVector, 1, 6144, 2},
     {Stores::kVector, 2, 12288, 2},
     {Stores::kVector, 2, 19200, 2},
     {Stores::kVector, 16, 12288, 2},
     {Stores::kStreaming, 16, 4096, 1},
     {Stores::kStreaming, 16, 12288, 2},
     {Stores::kStreaming, 64, 12288, 2}}};

// Zeros after an order, so that a prefetch needs no test for the end.
constexpr int64_t kPadding =
    std::ranges::max(kVariants, {}, &Variant::prefetch_bytes).prefetch_bytes /
    kLine;

// It is kept, since making it takes longer than trying a variant.
const uint32_t* Permutation(int64_t count) {
  thread_local std::map<int64_t, std::vector<uint32_t>> orders;
  std::vector<uint32_t>& order = orders[count];
  if (!order.empty()) return order.data();
  order.resize(count + kPadding);
  std::iota(order.begin(), order.begin() + count, 0);
  std::shuffle(order.begin(), order.begin() + count, std::mt19937_64(count));
  return order.data();
}

Tensor HugePages(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  return Tensor::Create(DType::kUInt8, {std::max(bytes, kHugePage)},
                        [](const MutableTensorView& pages) {
                          std::memset(pages.bytes(), 0, pages.byte_size());
                          return absl::OkStatus();
                        })
      .value();
}

// Yields only now and then, since a system call can cost as much as a task.
void Spin() {
  constexpr uint32_t kSpinsPerYield = 1024;
  thread_local uint32_t spins = 0;
  if (++spins % kSpinsPerYield == 0) std::this_thread::yield();
#ifdef __x86_64__
  _mm_pause();
#endif
}

// The endless run of rows is cut into tasks, which threads claim in order and
// write into a ring. The consumer is one of the threads: it takes tasks while
// its step is not ready. Nobody sleeps or locks during a turn.
class HandLoop final : public Contestant {
 public:
  HandLoop(const Workload& workload, int threads, int variant, Order order)
      : workload_(workload),
        variant_index_(variant),
        variant_(kVariants.at(variant)),
        task_rows_(std::bit_floor<uint64_t>(
            CeilDivide(kTaskBytes, workload.row_bytes()))),
        ring_rows_(RingRows(threads)),
        epoch_rows_(CeilDivide(workload.rows, unit_rows()) * unit_rows()),
        ring_(HugePages(ring_rows_ * workload.row_bytes() * fields())),
        labels_(workload.labels ? ring_rows_ : 0),
        finished_(ring_rows_ / task_rows_) {
    if (workload.kind == Workload::Kind::kRecords ||
        workload.kind == Workload::Kind::kImages) {
      throw std::invalid_argument("this workload has no hand loop");
    }
    if (!std::has_single_bit<uint64_t>(workload.batch) ||
        (workload.kind == Workload::Kind::kSlicesBatched &&
         workload.batch < task_rows_)) {
      throw std::invalid_argument("the hand loop cannot take that batch size");
    }
    if (workload.kind == Workload::Kind::kSlicesBatched) {
      order_ = Permutation(workload.steps_per_epoch());
    } else if (workload.values && order == Order::kReady) {
      order_ = Permutation(workload.rows);
    }
    for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Work(); });
  }

  ~HandLoop() override {
    SetMode(Mode::kStopped);
    for (std::thread& worker : workers_) worker.join();
  }

  int64_t Next() override {
    if (row_in_epoch_ >= workload_.rows) {
      next_row_ += epoch_rows_ - row_in_epoch_;
      row_in_epoch_ = 0;
    }
    step_row_ = next_row_;
    step_rows_ = std::min(workload_.batch, workload_.rows - row_in_epoch_);
    next_row_ += workload_.batch;
    row_in_epoch_ += workload_.batch;
    if (awaited_tasks_ * task_rows_ >= next_row_) return step_rows_;

    task_limit_.store((step_row_ + ring_rows_) / task_rows_,
                      std::memory_order_release);
    for (; awaited_tasks_ * task_rows_ < next_row_; ++awaited_tasks_) {
      const std::atomic<int64_t>& finished =
          finished_[awaited_tasks_ % finished_.size()].task;
      while (finished.load(std::memory_order_acquire) != awaited_tasks_) {
        RunTaskOrSpin();
      }
    }
    return step_rows_;
  }

  void Inspect(const RowsVisitor& visit) override {
    const int64_t at = step_row_ % ring_rows_;
    const std::byte* const values = ring_.bytes() + at * workload_.row_bytes();
    visit({step_rows_, values, labels_.empty() ? nullptr : labels_.data() + at,
           values + targets_offset()});
  }

  void SetOnTurn(bool on_turn) override {
    SetMode(on_turn ? Mode::kRunning : Mode::kAsleep);
  }

  int64_t steps_per_epoch() const override {
    return workload_.steps_per_epoch();
  }
  int64_t steps_ahead() const override { return ring_rows_ / workload_.batch; }

  std::string settings() const override {
    std::ostringstream text;
    text << "variant " << variant_index_ << ": " << workers_.size() + 1
         << " threads, a ring of " << steps_ahead() << " steps";
    if (workload_.values) {
      // Converting leaves nothing for memcpy to do.
      const bool computes = (workload_.labels || fields() > 1) &&
                            variant_.stores == Stores::kMemcpy;
      text << ", "
           << kStoreNames[static_cast<int>(computes ? Stores::kVector
                                                    : variant_.stores)];
      if (workload_.kind != Workload::Kind::kSlicesBatched ||
          variant_.stores != Stores::kMemcpy) {
        text << ", prefetch " << variant_.prefetch_bytes
             << " bytes ahead into L" << variant_.prefetch_level;
      }
    }
    return text.str();
  }

 private:
  enum class Mode : uint8_t { kAsleep, kRunning, kStopped };
  struct alignas(kLine) Finished {
    std::atomic<int64_t> task = -1;
  };

  // The ring of the targets follows that of the values.
  int64_t fields() const {
    return workload_.kind == Workload::Kind::kTokens ? 2 : 1;
  }
  int64_t targets_offset() const {
    return (fields() - 1) * ring_rows_ * workload_.row_bytes();
  }

  // A whole number both of steps and of tasks, as each is a power of two.
  int64_t unit_rows() const { return std::max(workload_.batch, task_rows_); }

  // At least the step that is held, and two tasks for each thread beyond it.
  int64_t RingRows(int threads) const {
    const int64_t wanted =
        (variant_.ring_mebibytes << 20) / workload_.row_bytes() / fields();
    const int64_t least = unit_rows() + 2 * threads * task_rows_;
    return CeilDivide(std::max(wanted, least), unit_rows()) * unit_rows();
  }

  void SetMode(Mode mode) {
    mode_ = mode;
    mode_.notify_all();
  }

  void Work() {
    for (Mode mode = mode_; mode != Mode::kStopped; mode = mode_) {
      if (mode == Mode::kRunning) {
        RunTaskOrSpin();
      } else {
        mode_.wait(mode);
      }
    }
  }

  void RunTaskOrSpin() {
    int64_t task = next_task_.load(std::memory_order_relaxed);
    if (task >= task_limit_.load(std::memory_order_acquire)) {
      Spin();
    } else if (next_task_.compare_exchange_weak(task, task + 1)) {
      Fill(task * task_rows_);
#ifdef __x86_64__
      _mm_sfence();  // A release does not order streaming stores.
#endif
      finished_[task % finished_.size()].task.store(task,
                                                    std::memory_order_release);
    }
  }

  // The rows at those positions, and the ones that are prefetched after them.
  const uint32_t* ComputeOrder(int64_t epoch, int64_t first,
                               int64_t count) const {
    thread_local std::vector<int64_t> wide;
    thread_local std::vector<uint32_t> order;
    const int64_t source_row_bytes =
        workload_.values->byte_size() / workload_.rows;
    const int64_t ahead =
        variant_.prefetch_bytes / std::max(source_row_bytes, kLine);
    wide.resize(std::min(count + ahead + 1, workload_.rows - first));
    order.resize(task_rows_ + kPadding);
    internal::RowOrder rows = internal::RowOrder::Run(first, std::ssize(wide));
    rows.permutation = {workload_.rows, (epoch + 1) * 0x9E3779B97F4A7C15U};
    rows.Expand(wide.data());
    std::copy_n(wide.begin(), std::min(wide.size(), order.size()),
                order.begin());
    return order.data();
  }

  // Writes a task's rows, from `start` in the endless run, to the ring.
  void Fill(int64_t start) {
    const int64_t first = start % epoch_rows_;
    const int64_t at = start % ring_rows_;
    const int64_t count = std::min(task_rows_, workload_.rows - first);
    if (count <= 0) return;
    const auto order = [&] {
      return order_ != nullptr
                 ? &order_[first]
                 : ComputeOrder(start / epoch_rows_, first, count);
    };
    // The ring is a Tensor only for the sake of its huge pages.
    std::byte* const out =
        const_cast<std::byte*>(ring_.bytes()) + at * workload_.row_bytes();
    switch (workload_.kind) {
      case Workload::Kind::kCheapMap:
        CountFrom(first + 1, count, out);
        break;
      case Workload::Kind::kSlices:
        GatherSlices(workload_.values->bytes(), order(), count, variant_, out);
        break;
      case Workload::Kind::kSlicesBatched: {
        const int64_t batch = workload_.batch;
        const int64_t row = order_[first / batch] * batch + first % batch;
        CopySlices(workload_.values->bytes() + row * kSliceBytes, count,
                   variant_, out);
        break;
      }
      case Workload::Kind::kTokens:
        GatherWindows(workload_.values->data<uint16_t>(), order(), count,
                      variant_, {out, out + targets_offset()});
        break;
      case Workload::Kind::kSizedRows:
        GatherSizedRows(workload_.values->bytes(), workload_.row_bytes(),
                        order(), count, variant_, out);
        break;
      case Workload::Kind::kRecords:
      case Workload::Kind::kImages:
        break;
      case Workload::Kind::kSmallImages: {
        const uint32_t* const rows = order();
        GatherImages(workload_.values->bytes(), rows, count, variant_, out);
        for (int64_t i = 0; i < count; ++i) {
          labels_[at + i] = workload_.labels->bytes()[rows[i]];
        }
        break;
      }
    }
  }

  const Workload& workload_;
  const int variant_index_;
  const Variant variant_;
  const int64_t task_rows_;
  const int64_t ring_rows_;
  const int64_t epoch_rows_;  // Padded, so that an epoch starts a unit.
  const Tensor ring_;
  std::vector<std::byte> labels_;
  std::vector<Finished> finished_;
  const uint32_t* order_ = nullptr;
  std::vector<std::thread> workers_;
  std::atomic<Mode> mode_ = Mode::kAsleep;

  alignas(kLine) std::atomic<int64_t> next_task_ = 0;
  alignas(kLine) std::atomic<int64_t> task_limit_ = 0;

  // The consumer's own.
  alignas(kLine) int64_t awaited_tasks_ = 0;
  int64_t next_row_ = 0;
  int64_t row_in_epoch_ = 0;
  int64_t step_row_ = 0;
  int64_t step_rows_ = 0;
};

}  // namespace

std::unique_ptr<Contestant> MakeHandLoop(const Workload& workload, int threads,
                                         int variant, Order order) {
  return std::make_unique<HandLoop>(workload, threads, variant, order);
}

}  // namespace mirrorfeed::bench
