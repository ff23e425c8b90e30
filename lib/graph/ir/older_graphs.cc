#include "tensord/lib/graph/ir/older_graphs.h"

#include <algorithm>
#include <cstdint>

namespace tensord {

bool MayBeOfOlderCluster(const tensorflow::VersionDef& versions) {
  constexpr int kVersionOf2Dot2 = 175;
  return versions.producer() <= kVersionOf2Dot2;
}

void AddNewerAttrs(tensorflow::NodeDef& node) {
  // The masters of 1.14 and 2.4 make this op, with all its arguments of the type T.
  if (node.op() != "_FusedConv2D" || node.attr().contains("TArgs")) return;
  auto& attrs = *node.mutable_attr();
  if (!attrs.contains("T") || !attrs.contains("num_args")) return;
  const tensorflow::DataType type = attrs["T"].type();
  const int64_t count = std::min<int64_t>(attrs["num_args"].i(), node.input_size());
  for (int64_t i = 0; i < count; ++i) attrs["TArgs"].mutable_list()->add_type(type);
}

}  // namespace tensord
