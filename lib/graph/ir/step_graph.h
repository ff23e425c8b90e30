// What a client asks of a step, and the partitions that carry it out.
#ifndef TENSORD_LIB_GRAPH_IR_STEP_GRAPH_H_
#define TENSORD_LIB_GRAPH_IR_STEP_GRAPH_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/types.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

struct StepSignature {
  // Tensors are spelled "x" or "x:0". Fetches and targets may repeat; feeds may not.
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  // (from, to): whatever reads the tensor `to` reads `from` instead.
  std::vector<std::pair<std::string, std::string>> connections;
  // Nodes that a debugger watches. Those that the step needs keep their names and outputs.
  std::vector<std::string> watched_nodes;
  // Feeds come over time, so no fetch may wait for a feed that it does not depend on.
  bool is_partial = false;
};

struct StepGraph {
  // A client-terminated _Recv or _Send. `index` is a position in the signature's feeds or fetches,
  // or in a function's arguments or results.
  struct Endpoint {
    int index = 0;
    std::string key;
  };

  struct Partition {
    std::string task;
    // As RegisterGraph wants it: no default attrs, and the functions it calls. Only the default
    // device's task may get ops that stock lacks.
    tensorflow::GraphDef graph;
    // A feed may go to several partitions, or to none.
    std::vector<Endpoint> feeds;
    // Each fetched tensor is in one partition, under the first position that names it.
    std::vector<Endpoint> fetches;
  };

  std::vector<Partition> partitions;
  std::vector<DataType> feed_types;
  // For each position of the fetches, the first one that names the same tensor.
  std::vector<int> first_fetch;
  // For a partial run: for each fetch, the feeds that it depends on.
  std::vector<std::vector<int>> feeds_needed;
  // From the instance keys of the graph's collective ops; zero if it has none.
  int64_t collective_graph_key = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_STEP_GRAPH_H_
