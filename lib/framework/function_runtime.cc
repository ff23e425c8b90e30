#include "tensord/lib/framework/function_runtime.h"

#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

Callee::Callee(const tensorflow::NameAttrList& function)
    : function_(std::make_shared<tensorflow::NameAttrList>(function)),
      key_(CanonicalBytes(function)) {}

const std::string& Callee::name() const { return function_->name(); }

}  // namespace tensord
