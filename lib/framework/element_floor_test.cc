#include "tensord/lib/framework/element_floor.h"

#include <cmath>
#include <optional>
#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

template <typename T>
std::optional<double> FloorOf(const std::vector<T>& elements) {
  return ElementFloor::Of(DataTypeOf<T>(), reinterpret_cast<const char*>(elements.data()),
                          static_cast<int64_t>(elements.size()));
}

TEST(ElementFloorTest, ItIsTheLeastElementUnlessOneIsNegativeOrNan) {
  for (const int position : {0, 7, 4095, 4096, 9000}) {
    for (const float odd : {0.0F, 0.5F, -0.0F, -1.0F, NAN, -NAN}) {
      std::vector<float> floats(9001, INFINITY);
      floats[position] = odd;
      const bool has_floor = !std::signbit(odd) && !std::isnan(odd);
      const std::optional<double> expected = has_floor ? std::optional<double>(odd) : std::nullopt;
      EXPECT_EQ(FloorOf(floats), expected) << odd << " at " << position;
      EXPECT_EQ(FloorOf(std::vector<double>(floats.begin(), floats.end())), expected);
    }
  }
  EXPECT_EQ(FloorOf<int32_t>({1}), std::nullopt);
}

TEST(ElementFloorTest, WrittenRowsOnlyLowerIt) {
  const std::vector<float> table = {9, 8, 3, 4, 1, NAN};
  ElementFloor floor;
  const auto write = [&](int64_t row) {
    floor.NoteWritten(DataType::kFloat, reinterpret_cast<const char*>(table.data()), {{2 * row, 0}},
                      2);
    return floor.Get();
  };
  EXPECT_EQ(write(0), std::nullopt);
  floor.Set(5);
  EXPECT_EQ(write(0), 5);
  EXPECT_EQ(write(1), 3);
  EXPECT_EQ(write(2), std::nullopt);
  EXPECT_EQ(write(0), std::nullopt);
}

}  // namespace
}  // namespace tensord
