// The tasks of a TestCluster. Few op families are linked, so that sanitizer builds stay quick.
#include <cstdlib>
#include <iostream>

#include "tensord/lib/kernels/array/graph_ops.h"
#include "tensord/lib/kernels/function/call_ops.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/queue_ops.h"
#include "tensord/lib/kernels/state/variable_ops.h"
#include "tensord/runtime/rpc/ops_testing.h"
#include "tensord/runtime/rpc/server_main.h"

int main(int argc, char** argv) {
  tensord::OpRegistry ops;
  tensord::RegisterAssignOps(ops);
  tensord::RegisterCallOps(ops);
  tensord::RegisterGraphOps(ops);
  tensord::RegisterQueueOps(ops);
  tensord::RegisterVariableOps(ops);
  if (const absl::Status status = tensord::RegisterFaultOps(ops); !status.ok()) {
    std::cerr << status << '\n';
    return EXIT_FAILURE;
  }
  return tensord::ServerMain(argc, argv, ops);
}
