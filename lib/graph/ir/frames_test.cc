#include "tensord/lib/graph/ir/frames.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

absl::StatusOr<Frames> Analyze(const std::string& text) {
  return Frames::Analyze(ImportGraph("x = Placeholder()\na = Enter(x) frame_name='a'\n" + text));
}

TEST(FramesTest, EnterAndExitStraddleTwoFrames) {
  ASSERT_OK_AND_ASSIGN(const Frames frames, Analyze(R"(
      b = Enter(a) frame_name='b' parallel_iterations=3
      inner = Const(^b) value=1
      left = Exit(inner)
      done = Exit(left))"));
  EXPECT_EQ(frames.input_frame, (std::vector<FrameId>{0, 0, 1, 2, 2, 1}));
  EXPECT_EQ(frames.output_frame, (std::vector<FrameId>{0, 1, 2, 2, 1, 0}));
  EXPECT_EQ(frames.frames[2].parent, 1);
  EXPECT_EQ(frames.frames[2].parallel_iterations, 3);
}

TEST(FramesTest, RejectsMalformedLoops) {
  EXPECT_ERROR(Analyze("y = Add(x, a)"), kInvalidArgument, "inputs from different frames");
  EXPECT_ERROR(Analyze("y = Neg(a, ^x)"), kInvalidArgument, "inputs from different frames");
  EXPECT_ERROR(Analyze("m = Merge(x, n)\nn = NextIteration(a)"), kInvalidArgument, "different");
  EXPECT_ERROR(Analyze("y = Exit(x)"), kInvalidArgument, "outside every loop");
  EXPECT_ERROR(Analyze("y = Enter(a) frame_name='a'"), kInvalidArgument, "entered from different");
}

}  // namespace
}  // namespace tensord
