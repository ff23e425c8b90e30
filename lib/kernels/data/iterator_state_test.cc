#include "tensord/lib/kernels/data/iterator_state.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

using ::testing::HasSubstr;

struct Position {
  void Checkpoint(IteratorState& state) {
    state.Tag("Position");
    state.Fields(index, is_open, name, error, element);
  }

  absl::Status Restore(std::string_view bytes) {
    IteratorState state(bytes);
    Checkpoint(state);
    return std::move(state).Finish().status();
  }

  int64_t index = 0;
  bool is_open = false;
  std::string name;
  absl::Status error;
  Element element;
};

std::string Saved() {
  Position position{-7, true, "file", NotFound("gone"), {Tensor::Scalar(2.5F)}};
  IteratorState state;
  position.Checkpoint(state);
  return std::move(state).Finish().value();
}

TEST(IteratorState, RestoresWhatWasSaved) {
  Position position;
  ASSERT_EQ(position.Restore(Saved()), absl::OkStatus());
  EXPECT_EQ(position.index, -7);
  EXPECT_TRUE(position.is_open);
  EXPECT_EQ(position.name, "file");
  EXPECT_EQ(position.error, NotFound("gone"));
  ASSERT_EQ(position.element.size(), 1);
  EXPECT_EQ(position.element[0].scalar<float>(), 2.5F);
}

TEST(IteratorState, RefusesTooFewOrTooManyBytes) {
  const std::string saved = Saved();
  for (size_t size = 0; size < saved.size(); ++size) {
    EXPECT_FALSE(Position().Restore(saved.substr(0, size)).ok()) << size;
  }
  EXPECT_TRUE(absl::IsDataLoss(Position().Restore(saved + "x")));
}

TEST(IteratorState, NamesAVersionThatItCannotRead) {
  std::string saved = Saved();
  saved[saved.find('\n') + 1] = 99;
  EXPECT_THAT(Position().Restore(saved).message(), HasSubstr("format version 99"));
}

TEST(IteratorState, ACountNeverExceedsWhatCouldFollow) {
  IteratorState saving;
  saving.Count(size_t{1} << 40);
  const std::string saved = std::move(saving).Finish().value();
  IteratorState state(saved);
  EXPECT_EQ(state.Count(0), 0);
  EXPECT_FALSE(state.ok());
}

}  // namespace
}  // namespace tensord
