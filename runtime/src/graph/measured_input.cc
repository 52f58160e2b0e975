#include "runtime/src/graph/measured_input.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

// So that the sum of a read's lengths cannot overflow.
constexpr double kMaxLength = 0x1p46;

// A value that is no length becomes -1.
void ReadScalarLengths(DType dtype, const std::byte* values,
                       std::span<int64_t> lengths) {
  std::vector<double> numbers(lengths.size());
  ApplyOp({.from = dtype, .to = DType::kFloat64}, values, std::ssize(numbers),
          reinterpret_cast<std::byte*>(numbers.data()));
  const double unit = IsInteger(dtype) ? 1 : MeasuredInput::kUnitsPerSecond;
  std::ranges::transform(numbers, lengths.begin(), [unit](double number) {
    return number >= 0 && number * unit <= kMaxLength
               ? std::llround(number * unit)
               : -1;
  });
}

bool ReadLengths(const Table& table, const RowOrder& rows, size_t field,
                 int64_t* lengths) {
  const FieldSpec& spec = table.layout().spec()[field];
  const std::span all(lengths, rows.count);
  if (!FailureOf(table).ok()) {
    std::ranges::fill(all, 0);
  } else if (!spec.shape.empty() && !IsDynamic(spec.shape)) {
    std::ranges::fill(all, spec.shape[0]);
  } else if (const std::byte* const values = table.Peek(field, rows);
             values == nullptr) {
    return table.VisitLists(field, rows,
                            [&](const ListStore& store, const RowOrder& lists) {
                              store.GetLengths(lists, lengths);
                              lengths += lists.count;
                            });
  } else if (spec.shape.empty()) {
    ReadScalarLengths(spec.dtype, values, all);
  } else {
    for (int64_t i = 0; i < rows.count; ++i)
      lengths[i] = AsDynamicTensors(values)[i].dims()[0];
  }
  return true;
}

// One of very many workers spends most of its time here, so its threads share
// a large block.
bool ReadLengths(const Block& elements, size_t field, int64_t* lengths,
                 Executor& executor) {
  constexpr int64_t kPart = 8192;
  std::atomic<bool> are_known = true;
  const auto read_part = [&](int64_t part) {
    int64_t first = part * kPart;
    elements.ForEachPart(
        first, std::min(kPart, elements.size() - first),
        [&](const Segment& segment, const RowOrder& rows) {
          if (!ReadLengths(*segment.table, rows, field, lengths + first))
            are_known = false;
          first += rows.count;
        });
  };
  if (elements.size() <= kPart) {
    read_part(0);
  } else {
    const SharedWorkTimer helping;
    executor.Run(CeilDivide(elements.size(), kPart), read_part);
  }
  return are_known;
}

}  // namespace

bool HasIndexedLengths(const Node& node) {
  const Properties& properties = node.properties();
  if (properties.holds_bytes || properties.workload.costly) return false;
  return FindNode(node, [](const Node& each) {
           const Traits traits = each.traits();
           if (!each.inputs().empty())
             return each.stage()->map_steps() != nullptr ||
                    traits.evaluates != Evaluates::kNothing;
           return !IsKnown(each.properties().spec) &&
                  !(traits.storage && traits.storage->indexes_lengths);
         }) == nullptr;
}

MeasuredInput::MeasuredInput(const Node& node, RunContext& context,
                             Options options)
    : node_(node),
      context_(context),
      options_(std::move(options)),
      input_(*node.inputs()[0], context,
             EvaluatedInput(node, context, options_.evaluates),
             [this](const Block& elements) { return Measure(elements); }) {}

absl::StatusOr<MeasuredInput::Run> MeasuredInput::Peek() {
  has_peeked_ = input_.AtHand(1) > 0;
  absl::Status error;
  if (has_peeked_) {
    error = FailureOf(*input_.Peek(1).table);
    if (error.ok())
      return Run{read_, input_.served(), input_.served() + input_.in_segment()};
  }
  has_peeked_ = false;
  error.Update(input_.Take(1, [](const Segment&, const RowOrder&) {}).status);
  MF_RETURN_IF_ERROR(error);
  return Run();
}

void MeasuredInput::Take(int64_t count) {
  input_.Take(count, [](const Segment&, const RowOrder&) {});
  has_peeked_ &= count == 0;
}

void MeasuredInput::Expect(int64_t length) {
  constexpr int64_t kLeastReach = 256;
  const int64_t usual = read_ != nullptr && read_->elements.size() > 0
                            ? read_->starts.back() / read_->elements.size()
                            : length;
  input_.set_reach(std::max(length / std::max<int64_t>(usual, 1), kLeastReach));
}

absl::Status MeasuredInput::CountUnused(int64_t count) {
  constexpr int64_t kMaxUnused = int64_t{1} << 22;
  unused_ = count > 0 ? unused_ + count : 0;
  if (unused_ < kMaxUnused || !node_.inputs()[0]->properties().may_be_endless)
    return absl::OkStatus();
  return absl::AbortedError(
      Concat(node_.label(), ": ", kMaxUnused,
             " elements in a row of its endless input are empty or dropped"));
}

void MeasuredInput::Open() {
  // The last pass has used an element that it looked at, as one that it cut.
  if (has_peeked_) Take(1);
  input_.Open();
  unused_ = 0;
}

void MeasuredInput::Save(State& state) const {
  input_.Save(state);
  state.Write(has_peeked_ ? 1 : 0);
}

absl::Status MeasuredInput::Restore(StateReader& state) {
  unused_ = 0;
  MF_RETURN_IF_ERROR(input_.Restore(state));
  has_peeked_ = state.ReadBool();
  if (has_peeked_) input_.AtHand(1);
  return absl::OkStatus();
}

absl::StatusOr<Block> MeasuredInput::Measure(const Block& elements) {
  auto read = std::make_shared<Measured>(Measured{elements});
  if (!FindLengths(*read)) {
    MF_ASSIGN_OR_RETURN(
        read->elements,
        Evaluate(elements, AllFields, node_.inputs()[0]->properties().workload,
                 context_));
    if (!FindLengths(*read))
      return absl::InternalError("an evaluated list has no length");
  }
  std::inclusive_scan(read->starts.begin(), read->starts.end(),
                      read->starts.begin());
  read_ = std::move(read);
  return read_->elements;
}

bool MeasuredInput::FindLengths(Measured& read) const {
  const ElementSpec& spec = node_.inputs()[0]->properties().spec;
  const FieldSpec& first = spec[options_.fields[0]];
  const int64_t count = read.elements.size();
  read.starts.resize(count + 1);
  int64_t* const lengths = read.starts.data() + 1;
  if (!ReadLengths(read.elements, options_.fields[0], lengths,
                   *context_.executor))
    return false;

  std::map<int64_t, std::string> causes;
  for (int64_t i = 0; first.shape.empty() && i < count; ++i) {
    if (lengths[i] < 0)
      causes[i] = Concat("field '", first.name,
                         "' is negative, too large or not a number");
  }
  std::vector<int64_t> others;
  for (const size_t field : std::span(options_.fields).subspan(1)) {
    others.resize(count);
    if (!ReadLengths(read.elements, field, others.data(), *context_.executor))
      return false;
    for (int64_t i = 0; i < count; ++i) {
      if (others[i] == lengths[i]) continue;
      causes[i] = Concat("an element's lists must have one length, but '",
                         first.name, "' has ", lengths[i], " and '",
                         spec[field].name, "' has ", others[i]);
    }
  }
  if (causes.empty()) return true;

  Block checked;
  for (const auto& [element, cause] : causes) {
    checked.Append(read.elements, checked.size(), element - checked.size());
    const std::string place = read.elements.SourceLocation(element);
    checked.Append(FailedElements(spec, 1,
                                  DataLoss(node_.label(), ": ", place,
                                           place.empty() ? "" : ": ", cause)));
    lengths[element] = 0;
  }
  checked.Append(read.elements, checked.size(), count - checked.size());
  read.elements = std::move(checked);
  return true;
}

}  // namespace mirrorfeed::internal
