#include "tensord/lib/kernels/builtin_ops.h"
#include "tensord/runtime/rpc/server_main.h"

int main(int argc, char** argv) {
  tensord::OpRegistry ops;
  tensord::RegisterBuiltinOps(ops);
  return tensord::ServerMain(argc, argv, ops);
}
