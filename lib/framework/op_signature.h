// The text form of an op's signature:
//
//   Name(INPUTS) -> (OUTPUTS) {ATTRS} FLAGS
//   Pack(values: N * T) -> (output: T) {N: int >= 1; T: type; axis: int = 0}
//
// An argument is `name: TYPE`, `name: COUNT_ATTR * TYPE` or `name: Ref(...)`, where TYPE is a
// type's name or an attr of type `type` or `list(type)`. An attr is
// `name: KIND [in [VALUE, ...]] [>= MINIMUM] [= VALUE]`. Items are separated by semicolons. The
// flags are `stateful`, `commutative` and `allows_uninitialized_input`.
#ifndef TENSORD_LIB_FRAMEWORK_OP_SIGNATURE_H_
#define TENSORD_LIB_FRAMEWORK_OP_SIGNATURE_H_

#include <string_view>

#include "tensord/platform/status.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

absl::StatusOr<tensorflow::OpDef> ParseOpSignature(std::string_view text);

// `kind` is an attr's type, such as "int" or "list(shape)". `text` is a value, or a list of them in
// square brackets, in protobuf's text format: `3`, `'SAME'`, `[DT_FLOAT]`, `<dim <size: 2>>`.
absl::StatusOr<tensorflow::AttrValue> ParseAttrValue(std::string_view kind, std::string_view text);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_OP_SIGNATURE_H_
