#include "tensord/lib/kernels/math/float8.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace tensord {
namespace {

constexpr int kSign = 0x80;

// The codes are those of positive numbers. A NaN of kSign takes the place of negative zero.
struct Format {
  int fraction_bits;
  int bias;
  int largest;
  int overflow;  // Infinity, or else NaN.
  int nan;
};

// In the order of DataType.
constexpr Format kFormats[] = {
    {2, 15, 0x7B, 0x7C, 0x7E},   {3, 7, 0x7E, 0x7F, 0x7F},    {3, 8, 0x7F, kSign, kSign},
    {3, 11, 0x7F, kSign, kSign}, {2, 16, 0x7F, kSign, kSign},
};

int IndexOf(DataType dtype) {
  return static_cast<int>(dtype) - static_cast<int>(DataType::kFloat8E5M2);
}

double Decode(const Format& format, int bits) {
  const int code = bits & ~kSign;
  double magnitude = std::numeric_limits<double>::quiet_NaN();
  if (code <= format.largest && bits != format.nan) {
    const int exponent = std::max(code >> format.fraction_bits, 1);
    const int steps = code - ((exponent - 1) << format.fraction_bits);
    magnitude = std::ldexp(steps, exponent - format.bias - format.fraction_bits);
  } else if (code == format.overflow && code != format.nan) {
    magnitude = std::numeric_limits<double>::infinity();
  }
  return (bits & kSign) != 0 ? -magnitude : magnitude;
}

uint8_t Encode(const Format& format, double value) {
  constexpr double kTooLargeForAll = 1 << 20;
  const int sign = std::signbit(value) ? kSign : 0;
  if (std::isnan(value)) return format.nan | sign;
  const double magnitude = std::min(std::abs(value), kTooLargeForAll);
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias);
  // A significand that rounds up to 2 carries into the exponent.
  const int code =
      ((exponent + format.bias - 1) << format.fraction_bits) +
      static_cast<int>(std::rint(std::ldexp(magnitude, format.fraction_bits - exponent)));
  if (code > format.largest) return format.overflow | sign;
  return code == 0 && format.nan == kSign ? 0 : code | sign;
}

template <int kIndex>
void DecodeRow(const Row& row) {
  const auto* const in = static_cast<const uint8_t*>(row.in[0]);
  for (int64_t i = 0; i < row.size; ++i) {
    static_cast<double*>(row.out)[i] = Decode(kFormats[kIndex], in[i]);
  }
}

template <int kIndex>
void EncodeRow(const Row& row) {
  const auto* const in = static_cast<const double*>(row.in[0]);
  for (int64_t i = 0; i < row.size; ++i) {
    static_cast<uint8_t*>(row.out)[i] = Encode(kFormats[kIndex], in[i]);
  }
}

}  // namespace

int Float8SignificantBits(DataType dtype) { return kFormats[IndexOf(dtype)].fraction_bits + 1; }

RowFunction Float8ToDouble(DataType dtype) {
  constexpr RowFunction kRows[] = {DecodeRow<0>, DecodeRow<1>, DecodeRow<2>, DecodeRow<3>,
                                   DecodeRow<4>};
  return kRows[IndexOf(dtype)];
}

RowFunction DoubleToFloat8(DataType dtype) {
  constexpr RowFunction kRows[] = {EncodeRow<0>, EncodeRow<1>, EncodeRow<2>, EncodeRow<3>,
                                   EncodeRow<4>};
  return kRows[IndexOf(dtype)];
}

}  // namespace tensord
