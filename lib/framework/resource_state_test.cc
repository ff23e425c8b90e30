#include "tensord/lib/framework/resource_state.h"

#include <memory>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct Counter : Resource {
  int64_t count = 0;
  PartialShape shape;
};
struct FancyCounter : Counter {};

absl::StatusOr<ResourceState> Capture(const std::shared_ptr<Counter>& counter) {
  ResourceState state;
  state.AddInt(counter->count);
  state.AddShape(counter->shape);
  return state;
}

absl::StatusOr<std::shared_ptr<Counter>> Load(StateReader& state) {
  auto counter = std::make_shared<Counter>();
  ASSIGN_OR_RETURN(counter->count, state.Int());
  ASSIGN_OR_RETURN(counter->shape, state.ShapeValue());
  return counter;
}

class ResourceStateTest : public ::testing::Test {
 protected:
  ResourceStateTest() { RegisterResourceCodec<Counter>("counter", Capture, Load); }

  absl::StatusOr<std::shared_ptr<Resource>> LoadFrom(std::vector<Tensor> values) {
    StateReader reader("clicks", resources_, std::move(values));
    return FindResourceCodec("counter")->load(reader);
  }

  ResourceMgr resources_{"ps"};
};

TEST_F(ResourceStateTest, LoadsWhatWasCaptured) {
  for (const PartialShape& shape : {PartialShape(), PartialShape(Shape{-1, 3})}) {
    const auto counter = std::make_shared<Counter>();
    counter->count = 7;
    counter->shape = shape;
    ASSERT_OK_AND_ASSIGN(ResourceState state, FindResourceCodec(*counter)->capture(counter));
    ASSERT_OK_AND_ASSIGN(const auto loaded, LoadFrom(std::move(state.values)));
    EXPECT_EQ(static_cast<Counter&>(*loaded).count, 7);
    EXPECT_EQ(static_cast<Counter&>(*loaded).shape, shape);
  }
}

TEST_F(ResourceStateTest, ASubclassDoesNotInheritTheCodec) {
  EXPECT_EQ(FindResourceCodec(FancyCounter()), nullptr);
  EXPECT_EQ(FindResourceCodec("fancy counter"), nullptr);
}

TEST_F(ResourceStateTest, RefusesValuesThatAreMissingOrOfAnotherType) {
  EXPECT_TRUE(absl::IsDataLoss(LoadFrom({Tensor::Scalar<int64_t>(1)}).status()));
  EXPECT_TRUE(absl::IsDataLoss(LoadFrom({Tensor::Scalar(1.0F), Tensor()}).status()));
}

}  // namespace
}  // namespace tensord
