#include "tensord/lib/framework/types.h"

#include <cmath>
#include <cstdint>
#include <cstring>

#include "gtest/gtest.h"
#include "tensord/lib/framework/coded_types.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(TypesTest, NamesAnyNumber) {
  EXPECT_EQ(DataTypeName(DataType::kBFloat16), "bfloat16");
  EXPECT_EQ(DataTypeName(static_cast<DataType>(-5)), "unknown type -5");
}

TEST(TypesTest, DispatchSetAndSizeAgree) {
  for (int number = -1; number <= 130; ++number) {
    const auto dtype = static_cast<DataType>(number);
    const absl::Status status = VisitType(kPlainTypes, dtype, [&](auto tag) {
      EXPECT_EQ(sizeof(TypeOf<decltype(tag)>), DataTypeSize(dtype)) << number;
    });
    EXPECT_EQ(status.ok(), TypeSet(kPlainTypes).contains(dtype)) << number;
    EXPECT_EQ(status.ok(), IsPlain(dtype) && DataTypeSize(dtype) > 0 && !IsCoded(dtype)) << number;
    EXPECT_EQ(DataTypeSize(dtype), DataTypeSize(Unquantized(dtype))) << number;
  }
}

TEST(TypesTest, AnUnlistedTypeIsNamed) {
  EXPECT_ERROR(VisitType(kIndexTypes, DataType::kHalf, [](auto) {}), kUnimplemented, "half");
}

TEST(TypesTest, NarrowFloatsRoundTiesToEven) {
  EXPECT_EQ(static_cast<float>(BFloat16(257)), 256);
  EXPECT_EQ(static_cast<float>(BFloat16(259)), 260);
  EXPECT_EQ(static_cast<float>(Half(2049)), 2048);
  EXPECT_EQ(static_cast<float>(Half(2051)), 2052);
}

TEST(TypesTest, ANanWithOnlyLowBitsStaysANanInBFloat16) {
  const uint32_t bits = 0x7F800001;
  float nan = 0;
  std::memcpy(&nan, &bits, sizeof nan);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(nan))));
}

}  // namespace
}  // namespace tensord
