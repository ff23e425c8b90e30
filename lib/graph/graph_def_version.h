#ifndef TENSORD_LIB_GRAPH_GRAPH_DEF_VERSION_H_
#define TENSORD_LIB_GRAPH_GRAPH_DEF_VERSION_H_

namespace tensord {

// The `producer` that TensorFlow 2.19 writes. For a low one, stock tasks turn on old behaviours.
inline constexpr int kGraphDefVersion = 2129;

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_GRAPH_DEF_VERSION_H_
