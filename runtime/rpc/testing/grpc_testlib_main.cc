// The main() of a TestCluster's tasks in a sanitizer build, which few op families keep quick.
#include <cstdlib>
#include <iostream>

#include "tensord/lib/framework/custom_op_list.h"
#include "tensord/lib/kernels/array/graph_ops.h"
#include "tensord/lib/kernels/function/call_ops.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/queue_ops.h"
#include "tensord/lib/kernels/state/variable_ops.h"
#include "tensord/runtime/rpc/server_main.h"

int main(int argc, char** argv) {
  tensord::OpRegistry ops;
  tensord::RegisterAssignOps(ops);
  tensord::RegisterCallOps(ops);
  tensord::RegisterGraphOps(ops);
  tensord::RegisterQueueOps(ops);
  tensord::RegisterVariableOps(ops);
  for (const tensord::CustomOp& op : tensord::LinkedCustomOps()) {
    if (const absl::Status status = op.AddTo(ops); !status.ok()) {
      std::cerr << status << '\n';
      return EXIT_FAILURE;
    }
  }
  return tensord::ServerMain(argc, argv, ops);
}
