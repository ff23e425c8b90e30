#include "tensord/runtime/core/coordination_service.h"

#include "tensord/lib/framework/unknown_field.h"
#include "tensord/protobuf/coordination_config.pb.h"

namespace tensord {

absl::Status RefuseCoordinationService(const tensorflow::ServerDef& server) {
  constexpr int kCoordinationConfigField = 23;
  const auto config = ParseUnknownField<tensorflow::CoordinationServiceConfig>(
      server.default_session_config().experimental(), kCoordinationConfigField);
  if (config.service_type().empty() || config.force_disable()) return absl::OkStatus();
  return Unimplemented(
      "tensord has no coordination service, which this job's coordination_config asks for. Unset "
      "TF_PSS_ENABLE_COORDINATION_SERVICE, which even 0 turns on, and do not call "
      "configure_coordination_service. A ClusterCoordinator survives lost workers without it.");
}

}  // namespace tensord
