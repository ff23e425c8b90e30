#include "tensord/lib/kernels/strings/number_parsing.h"

#include <type_traits>

#include "absl/strings/numbers.h"

namespace tensord {

bool ParseNumber(std::string_view text, DataType dtype, void* number) {
  bool parsed = false;
  VisitType(kParsedNumberTypes, dtype, [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    if constexpr (std::is_integral_v<T>) {
      parsed = absl::SimpleAtoi(text, static_cast<T*>(number));
    } else if constexpr (std::is_same_v<T, float>) {
      parsed = absl::SimpleAtof(text, static_cast<T*>(number));
    } else {
      parsed = absl::SimpleAtod(text, static_cast<T*>(number));
    }
  }).IgnoreError();
  return parsed;
}

}  // namespace tensord
