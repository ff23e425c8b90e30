// The main() of tensord, and of any server binary that adds custom ops to it.
#include <cstdlib>
#include <iostream>

#include "tensord/runtime/rpc/linked_ops.h"
#include "tensord/runtime/rpc/server_main.h"

int main(int argc, char** argv) {
  const absl::StatusOr<const tensord::OpRegistry*> ops = tensord::LinkedOps();
  if (ops.ok()) return tensord::ServerMain(argc, argv, **ops);
  std::cerr << "tensord: " << ops.status().message() << '\n';
  return EXIT_FAILURE;
}
