#include "runtime/src/stages/map_cursors.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/graph/backlog_cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/functions/callable_state.h"
#include "runtime/src/functions/map_table.h"
#include "runtime/src/stages/key_cursor.h"
#include "runtime/src/tables/memory_table.h"

namespace mirrorfeed::internal {
namespace {

class DeferredMapCursor final : public ChainedCursor {
 public:
  DeferredMapCursor(const Node& node, RunContext& context,
                    std::unique_ptr<Cursor> input,
                    std::vector<CachedBinder> binders)
      : ChainedCursor(node, context, std::move(input)),
        binders_(std::move(binders)) {}

  AdvanceResult Advance(int64_t count, Block* out) override {
    Block unmapped;
    AdvanceResult progress =
        input().Advance(count, out != nullptr ? &unmapped : nullptr);
    for (const Segment& segment : unmapped.segments()) {
      out->Append({Mapped(segment.table), segment.rows, segment.list_owner});
    }
    return progress;
  }

 private:
  // One table gives one table, so that a shuffle further on sees just one too.
  const TablePtr& Mapped(const TablePtr& table) {
    if (table == last_input_) return last_output_;
    last_input_ = last_output_ = table;
    for (CachedBinder& binder : binders_) {
      const absl::StatusOr<MapChain>& chain = binder.Bind(*last_output_);
      if (!chain.ok())
        return last_output_ =
                   FailedElements(FailedSpec(*table), 0, chain.status()).table;
      for (const auto& map : *chain)
        last_output_ = MakeMapTable(map, std::move(last_output_));
    }
    return last_output_;
  }

  // Stages further on count rows, so keep the number of them where it is open.
  ElementSpec FailedSpec(const Table& table) const {
    ElementSpec spec = node().properties().spec;
    const Shape& input = table.layout().spec()[0].shape;
    for (FieldSpec& field : spec) {
      if (!input.empty() && !field.shape.empty() &&
          field.shape[0] == kUnknownDim) {
        field.shape[0] = input[0];
      }
    }
    return spec;
  }

  std::vector<CachedBinder> binders_;
  TablePtr last_input_;
  TablePtr last_output_;
};

class StatefulMapCursor final : public BacklogCursor {
 public:
  StatefulMapCursor(const Node& node, RunContext& context,
                    const FunctionDef& function, CachedBinder binder)
      : BacklogCursor(node, context, EvaluatedInput(node, context, AllFields)),
        function_(function),
        binder_(std::move(binder)) {
    Track({{&calls_}});
  }

  absl::Status Drain() override {
    return IsRestorable(function_) ? Advance(kUnbounded, nullptr).status
                                   : input().Drain();
  }

  void Save(State& state) const override {
    BacklogCursor::Save(state);
    SaveCallable(function_, node().label(), this, state);
  }

  absl::Status Restore(StateReader& state) override {
    MF_RETURN_IF_ERROR(BacklogCursor::Restore(state));
    return RestoreCallable(function_, node().label(), state);
  }

 private:
  // Skipped elements are evaluated too, so bound the memory of a long skip.
  int64_t InputsFor(int64_t count) override {
    constexpr int64_t kMaxBytes = int64_t{16} << 20;
    constexpr int64_t kMaxOfUnknownSize = 64;
    const std::optional<ElementSpec>& largest = input_properties().largest;
    if (!largest) return std::min(count, kMaxOfUnknownSize);
    return std::min(
        count,
        CeilDivide(kMaxBytes, Layout::Make(*largest)->total_bytes() + 1));
  }

  absl::StatusOr<Block> Prepare(const Block& inputs) override { return inputs; }

  AdvanceResult Serve(const Segment& entries, Block* out) override {
    const absl::StatusOr<MapChain>& chain = binder_.Bind(*entries.table);
    if (!chain.ok()) return {0, chain.status()};
    const BoundMap& map = *chain->front();
    const auto storage =
        Storage::Allocate(*map.results, entries.size(), *context().memory);
    if (!storage.ok()) return {0, Annotate(node().label(), storage.status())};

    std::vector<const std::byte*> fields;
    for (size_t field = 0; field < map.input->field_count(); ++field) {
      fields.push_back(entries.table->Peek(field, entries.rows));
    }
    AdvanceResult progress =
        CallInOrder(map, fields, entries.size(), **storage);
    if (map.reads < fields.size() || IsIndirect(map.results->spec())) {
      (*storage)->sources.push_back(entries.table);
    }
    if (out != nullptr) {
      out->Append(
          {MakeMemoryTable(map.output, map.Replace(fields, (*storage)->fields),
                           *storage, Lifetime::kPassing),
           RowOrder::Run(0, progress.count)});
    }
    return progress;
  }

  // A failure needs an exact place. So unless the function tells that, each
  // call
  // has one element.
  AdvanceResult CallInOrder(const BoundMap& map,
                            std::vector<const std::byte*> fields, int64_t count,
                            Storage& storage) {
    const auto in = std::span(fields).subspan(map.first, map.reads);
    FieldPointers to = storage.fields;
    const Outputs out = to;
    if (map.binding.reports_progress) {
      Call::Progress progress = {context().stop};
      absl::Status status =
          map.Run({count, in, out, storage.arena, calls_, &progress});
      calls_ += progress.done + (status.ok() ? 0 : 1);
      if (status.ok() && progress.done < count) status = context().CheckStop();
      return {progress.done, std::move(status)};
    }
    for (int64_t i = 0; i < count; ++i) {
      if (context().stop.stop_requested()) return {i, context().CheckStop()};
      absl::Status status = map.Run({1, in, out, storage.arena, calls_++});
      if (!status.ok()) return {i, std::move(status)};
      for (size_t f = 0; f < in.size(); ++f) {
        in[f] += map.input->bytes(map.first + f);
      }
      for (size_t f = 0; f < to.size(); ++f) to[f] += map.results->bytes(f);
    }
    return {count};
  }

  const FunctionDef& function_;
  CachedBinder binder_;
  int64_t calls_ = 0;
};

// Null if there is none. Nobody can tell how many threads run a built-in
// function, and a stateful one runs on one anyway.
std::shared_ptr<CallLimit> LimitOf(const MapStep& step, const Node& node,
                                   RunContext& context) {
  const int64_t calls = step.options.num_parallel_calls.value_or(1);
  if (!step.function->is_users || !step.function->pure || calls == kAuto)
    return nullptr;
  return context.LimitFor(Concat(step.label.empty() ? node.label() : step.label,
                                 " at most ", calls),
                          calls);
}

}  // namespace

std::unique_ptr<Cursor> MakeMapCursor(const Node& node, RunContext& context,
                                      std::span<const MapStep> steps) {
  std::vector<CachedBinder> binders;
  for (const MapStep& step : steps) {
    binders.emplace_back(step.label.empty() ? node.label() : step.label,
                         *step.function, step.options.field, step.is_vectorized,
                         LimitOf(step, node, context));
  }
  const FunctionDef& first = *steps[0].function;
  if (!first.pure)
    return std::make_unique<StatefulMapCursor>(node, context, first,
                                               std::move(binders[0]));
  const Node& input = *node.inputs()[0];
  return std::make_unique<DeferredMapCursor>(
      node, context,
      first.seed ? MakeKeyCursor(node, context,
                                 *KeyPlace(first, steps[0].options.field,
                                           input.properties().spec),
                                 first.key_ordinals)
                 : input.MakeCursor(context),
      std::move(binders));
}

}  // namespace mirrorfeed::internal
