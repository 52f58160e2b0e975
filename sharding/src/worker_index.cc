#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/workers.h"

namespace mirrorfeed {
namespace {

struct WorkerAddress {
  enum class Port : uint8_t { kNone, kFixed, kPlaceholder };

  static WorkerAddress Split(std::string_view address) {
    const auto is_name = [](std::string_view text) {
      return !text.empty() && std::ranges::all_of(text, [](char c) {
        return absl::ascii_isalnum(c) || c == '_';
      });
    };
    const size_t colon = address.rfind(':');
    if (colon == std::string_view::npos) return {address};
    const std::string_view port = address.substr(colon + 1);
    if (is_name(port)) return {address.substr(0, colon), Port::kFixed};
    constexpr std::string_view kNamed = "%port_";
    const bool is_placeholder =
        port == "%port%" ||
        (port.starts_with(kNamed) && port.ends_with('%') &&
         is_name(port.substr(kNamed.size(), port.size() - kNamed.size() - 1)));
    return is_placeholder
               ? WorkerAddress{address.substr(0, colon), Port::kPlaceholder}
               : WorkerAddress{address};
  }

  std::string_view host;
  Port port = Port::kNone;
};

bool CanClaim(std::string_view address, std::string_view slot) {
  const auto worker = WorkerAddress::Split(address);
  const auto place = WorkerAddress::Split(slot);
  return place.port != WorkerAddress::Port::kFixed &&
         worker.port != WorkerAddress::Port::kNone && worker.host == place.host;
}

}  // namespace

absl::Status WorkerIndexResolver::ValidateWorker(
    std::string_view address) const {
  MF_RETURN_IF_ERROR(CheckSlots());
  if (slots_.empty() || SlotFor(address)) return absl::OkStatus();
  return internal::FailedPrecondition(
      "the worker '", address, "' has no slot among [",
      absl::StrJoin(slots_, ", "),
      "]: it is not configured, or the slots of its host are taken");
}

void WorkerIndexResolver::AddWorker(std::string_view address) {
  if (const std::optional<size_t> slot = SlotFor(address))
    slots_[*slot] = address;
}

absl::StatusOr<int64_t> WorkerIndexResolver::GetWorkerIndex(
    std::string_view address) const {
  MF_RETURN_IF_ERROR(CheckSlots());
  if (const auto own = std::ranges::find(slots_, address); own != slots_.end())
    return own - slots_.begin();
  return absl::NotFoundError(
      internal::Concat("the worker '", address, "' is not among [",
                       absl::StrJoin(slots_, ", "), "]"));
}

std::optional<size_t> WorkerIndexResolver::SlotFor(
    std::string_view address) const {
  auto slot = std::ranges::find(slots_, address);
  if (slot == slots_.end())
    slot = std::ranges::find_if(
        slots_, [&](std::string_view open) { return CanClaim(address, open); });
  return slot != slots_.end() ? std::optional(slot - slots_.begin())
                              : std::nullopt;
}

absl::Status WorkerIndexResolver::CheckSlots() const {
  std::set<std::string_view> fixed;
  for (const std::string& slot : slots_) {
    if (WorkerAddress::Split(slot).port != WorkerAddress::Port::kFixed ||
        fixed.insert(slot).second)
      continue;
    return internal::FailedPrecondition(
        "the address '", slot,
        "' is listed twice, so one of its slots could never be filled");
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed
