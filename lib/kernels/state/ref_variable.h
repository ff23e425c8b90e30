#ifndef TENSORD_LIB_KERNELS_STATE_REF_VARIABLE_H_
#define TENSORD_LIB_KERNELS_STATE_REF_VARIABLE_H_

#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/variable.h"

namespace tensord {

// The variable of a VariableV2 node. It may share its name with a resource variable.
class RefVariable final : public Variable {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow9LegacyVarE";

  RefVariable(std::string name, DataType dtype, PartialShape declared_shape)
      : Variable(std::move(name), dtype), declared_shape_(std::move(declared_shape)) {}

  // What the first assignment is validated against.
  const PartialShape& declared_shape() const { return declared_shape_; }

 private:
  const PartialShape declared_shape_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_REF_VARIABLE_H_
