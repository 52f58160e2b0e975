#include <algorithm>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/tables/memory_table.h"
#include "runtime/src/tables/row_writer.h"

namespace mirrorfeed {
namespace internal {
namespace {

// How much room is set aside at a time, not knowing when the generator ends.
constexpr int64_t kChunkBytes = int64_t{1} << 20;

class GeneratorCursor final : public Cursor {
 public:
  GeneratorCursor(const Node& node, RunContext& context,
                  const GeneratorFactory& make)
      : node_(node),
        context_(context),
        make_(make),
        id_(context.SourceId(node)),
        layout_(Layout::Make(node.properties().spec)) {}

  void Open() override {
    generator_ = nullptr;
    open_ = nullptr;
    position_ = 0;
    ended_ = false;
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    const int64_t start = position_;
    const int64_t chunk =
        std::clamp<int64_t>(kChunkBytes / (layout_->total_bytes() + 1), 1,
                            context_.MaxBlockSize(node_.properties()));
    absl::Status status;
    while (position_ - start < count && !ended_ && status.ok()) {
      status = Generate(std::min(chunk, count - (position_ - start)), out);
    }
    if (status.ok()) return {position_ - start};
    return {
        position_ - start,
        Annotate(Concat(node_.label(), ", at element ", position_), status)};
  }

  absl::Status Drain() override { return absl::OkStatus(); }

  void Save(State& state) const override {
    state.Write(position_);
    state.Write(ended_ ? 1 : 0);
    const bool is_midway = generator_ != nullptr && !ended_;
    state.Write(is_midway ? 1 : 0);
    if (!is_midway) return;
    const absl::StatusOr<std::string> own =
        CatchExceptions([this] { return generator_->Save(); });
    state.MarkIncomplete(Annotate(node_.label(), own.status()));
    state.Write(own.value_or(""));
  }

  absl::Status Restore(StateReader& state) override {
    Open();
    position_ = state.ReadCount();
    ended_ = state.ReadBool();
    if (!state.ReadBool()) return absl::OkStatus();
    const std::string_view own = state.ReadBytes();
    MF_RETURN_IF_ERROR(state.status());
    return Annotate(node_.label(), CatchExceptions([&] {
                      MF_RETURN_IF_ERROR(EnsureGenerator());
                      return generator_->Restore(own);
                    }));
  }

 private:
  absl::Status EnsureGenerator() {
    if (generator_ != nullptr) return absl::OkStatus();
    std::unique_ptr<Generator> made = make_();
    if (made == nullptr)
      return InvalidArgument("the factory returned no generator");
    // With no name to go by, its class tells whether a saved state is its own.
    if (node_.source()->user_given_name().empty()) {
      const Generator& generator = *made;
      MF_ASSIGN_OR_RETURN(
          open_, context_.sources.Open(id_, Checksum(typeid(generator).name()),
                                       "the generator's class"));
    }
    generator_ = std::move(made);
    return absl::OkStatus();
  }

  absl::Status Generate(int64_t count, Block* out) {
    MF_ASSIGN_OR_RETURN(const std::shared_ptr<Storage> storage,
                        Storage::Allocate(*layout_, count, *context_.memory));
    int64_t made = 0;
    absl::Status status = CatchExceptions([&] {
      MF_RETURN_IF_ERROR(EnsureGenerator());
      RowWriter row_writer(rules_, storage->fields, count, storage->arena);
      for (; made < count; ++made) {
        const absl::StatusOr<bool> wrote =
            generator_->Next(row_writer.Next(), context_.stop);
        // A generator that was told to stop may return anything.
        MF_RETURN_IF_ERROR(context_.CheckStop());
        MF_RETURN_IF_ERROR(wrote.status());
        ended_ = !*wrote;
        if (ended_) break;
        MF_RETURN_IF_ERROR(row_writer.CheckWritten());
      }
      return absl::OkStatus();
    });
    position_ += made;
    if (out != nullptr) {
      out->Append({MakeMemoryTable(layout_, storage), RowOrder::Run(0, made)});
    }
    return status;
  }

  const Node& node_;
  RunContext& context_;
  const GeneratorFactory& make_;
  const uint64_t id_;
  const LayoutPtr layout_;
  const OutputRules rules_{layout_};
  OpenSources::Handle open_;
  std::unique_ptr<Generator> generator_;
  int64_t position_ = 0;
  bool ended_ = false;
};

class GeneratorStage final : public SourceStage {
 public:
  GeneratorStage(ElementSpec spec, GeneratorFactory make, std::string name)
      : spec_(std::move(spec)),
        make_(std::move(make)),
        name_(std::move(name)) {}

  std::string name() const override { return "Generator"; }
  std::string arguments() const override { return name_; }
  std::string user_given_name() const override { return name_; }

  StageId id() const override { return {"Generator"}; }

  Traits traits(const Node& /*node*/) const override {
    return {.evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs /*inputs*/) const override {
    MF_RETURN_IF_ERROR(ValidateDeclaredSpec(spec_));
    if (make_ == nullptr) return InvalidArgument("the factory is null");
    return Properties{.spec = spec_,
                      .remembers_passes = false,
                      .may_be_endless = false,
                      .may_fail = false};
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<GeneratorCursor>(node, context, make_);
  }

 private:
  ElementSpec spec_;
  GeneratorFactory make_;
  std::string name_;
};

absl::Status NoStateHooks() {
  return FailedPrecondition(
      "the generator's position is unknown; override Generator::Save and "
      "Generator::Restore");
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::string> Generator::Save() const {
  return internal::NoStateHooks();
}

absl::Status Generator::Restore(std::string_view /*state*/) {
  return internal::NoStateHooks();
}

Dataset FromGenerator(ElementSpec spec, GeneratorFactory make,
                      const ReaderOptions& options) {
  return internal::MakeSource(std::make_shared<internal::GeneratorStage>(
      std::move(spec), std::move(make), options.name));
}

}  // namespace mirrorfeed
