#include "tensord/runtime/rpc/grpc_master_service.h"

namespace tensord {

void AddMasterService(Master& master, GrpcService& service) {
#define TENSORD_SERVE(Name) service.Add("/tensorflow.MasterService/" #Name, master, &Master::Name);
  TENSORD_PLAIN_MASTER_METHODS(TENSORD_SERVE)
  TENSORD_SERVE(RunStep)
#undef TENSORD_SERVE
}

}  // namespace tensord
