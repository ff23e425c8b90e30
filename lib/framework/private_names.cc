#include "tensord/lib/framework/private_names.h"

#include <atomic>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

constexpr size_t kDigitsOf64Bits = 20;
constexpr int kBitsPerGeneration = 40;

std::atomic<uint64_t> next_number = 0;  // Only has to be unique.
thread_local const std::string* stable_number = nullptr;

}  // namespace

std::string PrivateResourceName(std::string_view node_name) {
  if (stable_number != nullptr) return absl::StrCat("_", *stable_number, "_", node_name);
  return absl::StrCat("_", next_number.fetch_add(1, std::memory_order_relaxed), "_", node_name);
}

StableNameScope::StableNameScope(uint64_t owner, uint64_t place)
    : number_(absl::StrCat(absl::Dec(owner, absl::kZeroPad20), place)),
      outer_(std::exchange(stable_number, &number_)) {}

StableNameScope::~StableNameScope() { stable_number = outer_; }

std::optional<PrivateName> ParsePrivateName(std::string_view name) {
  if (!absl::ConsumePrefix(&name, "_")) return std::nullopt;
  const size_t digits = name.find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos || name[digits] != '_') return std::nullopt;
  PrivateName parsed{std::nullopt, name.substr(digits + 1)};
  if (uint64_t owner = 0;
      digits > kDigitsOf64Bits && absl::SimpleAtoi(name.substr(0, kDigitsOf64Bits), &owner)) {
    parsed.owner = owner;
  }
  return parsed;
}

void BeginGenerationOfNames(uint64_t generation) {
  const uint64_t first = generation << kBitsPerGeneration;
  for (uint64_t next = next_number; next < first;) next_number.compare_exchange_weak(next, first);
}

}  // namespace tensord
