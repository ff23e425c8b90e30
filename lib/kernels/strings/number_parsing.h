#ifndef TENSORD_LIB_KERNELS_STRINGS_NUMBER_PARSING_H_
#define TENSORD_LIB_KERNELS_STRINGS_NUMBER_PARSING_H_

#include <cstdint>
#include <string_view>

#include "tensord/lib/framework/types.h"

namespace tensord {

inline constexpr auto kParsedNumberTypes =
    kFullFloatTypes | kIndexTypes | Types<uint32_t, uint64_t>();

// Stores the number that `text` spells, between any whitespace, as the one of kParsedNumberTypes
// that `dtype` names. Returns false if there is none, or if an integer is out of range.
bool ParseNumber(std::string_view text, DataType dtype, void* number);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_NUMBER_PARSING_H_
