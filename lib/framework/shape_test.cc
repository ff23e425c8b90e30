#include "tensord/lib/framework/shape.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(ShapeTest, CountsElements) {
  EXPECT_EQ(Shape().num_elements(), 1);
  EXPECT_EQ((Shape{2, 3, 4}).num_elements(), 24);
  EXPECT_EQ((Shape{2, 0, 4}).num_elements(), 0);
  EXPECT_EQ((Shape{2, 3, 4}).Product(1, 3), 12);
}

TEST(ShapeTest, AnInvalidShapeHasNoCount) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  const Shape too_many_axes(std::vector<int64_t>(Shape::kMaxRank + 1, 1));
  for (const Shape& shape :
       {Shape{-1}, {0, -2}, {kHuge, kHuge}, {0, kHuge, kHuge}, too_many_axes}) {
    EXPECT_EQ(shape.num_elements(), -1) << shape.ToString();
  }
}

TEST(ShapeTest, EditsDimensions) {
  Shape shape = {1, 2};
  shape.Append(Shape{3, -1});
  shape.Insert(1, 9);
  shape.Remove(0);
  EXPECT_EQ(shape.ToString(), "[9,2,3,?]");
  EXPECT_EQ(shape.Sub(1, 3), (Shape{2, 3}));
}

TEST(ShapeTest, WhatIsUnknownFitsAnything) {
  EXPECT_TRUE(AreCompatible(std::nullopt, Shape{2}));
  EXPECT_TRUE(AreCompatible(Shape{-1, 3}, Shape{2, -1}));
  EXPECT_FALSE(AreCompatible(Shape{-1, 3}, Shape{2, 4}));
  EXPECT_FALSE(AreCompatible(Shape{-1}, Shape()));
}

}  // namespace
}  // namespace tensord
