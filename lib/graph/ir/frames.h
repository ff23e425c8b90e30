#ifndef TENSORD_LIB_GRAPH_IR_FRAMES_H_
#define TENSORD_LIB_GRAPH_IR_FRAMES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// A position in Frames::frames.
using FrameId = int;
inline constexpr FrameId kRootFrame = 0;

// The loops of a graph, and which of them each node is in.
struct Frames {
  struct Frame {
    std::string name;  // Empty for the root.
    FrameId parent = kRootFrame;
    int64_t parallel_iterations = 1;  // At least 1.
  };

  // Fails if a node has inputs from two frames, a frame has two parents, or an Exit or
  // NextIteration is outside every loop.
  static absl::StatusOr<Frames> Analyze(const Graph& graph);

  // The root comes first, and each frame after its parent.
  std::vector<Frame> frames;
  // By node: the frame that it runs in, and the frame that its outputs and control edges arrive in.
  // They differ for Enter, which runs outside its loop, and for Exit, which runs inside.
  std::vector<FrameId> input_frame;
  std::vector<FrameId> output_frame;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_FRAMES_H_
