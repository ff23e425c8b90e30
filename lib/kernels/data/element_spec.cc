#include "tensord/lib/kernels/data/element_spec.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/data/cursor.h"

namespace tensord {

ElementSpec::ElementSpec(const Attrs& attrs)
    : types_(attrs.TypeList("output_types")), shapes_(attrs.Shapes("output_shapes")) {
  if (!types_.empty() && !shapes_.empty() && types_.size() != shapes_.size()) {
    attrs.Reject(InvalidArgument("output_types and output_shapes must have the same length"));
  }
}

void ElementSpec::Capture(ResourceState& state) const {
  state.AddInt(static_cast<int64_t>(types_.size()));
  for (const DataType type : types_) state.AddType(type);
  state.AddInt(static_cast<int64_t>(shapes_.size()));
  for (const PartialShape& shape : shapes_) state.AddShape(shape);
}

absl::StatusOr<ElementSpec> ElementSpec::Load(StateReader& state) {
  ElementSpec spec;
  ASSIGN_OR_RETURN(int64_t left, state.Int());
  for (; left > 0; --left) {
    ASSIGN_OR_RETURN(spec.types_.emplace_back(), state.Type());
  }
  ASSIGN_OR_RETURN(left, state.Int());
  for (; left > 0; --left) {
    ASSIGN_OR_RETURN(spec.shapes_.emplace_back(), state.ShapeValue());
  }
  return spec;
}

absl::Status ElementSpec::Check(const Element& element) const {
  RETURN_IF_ERROR(CheckTypes(element, types_, "the dataset"));
  for (size_t i = 0; i < shapes_.size(); ++i) RETURN_IF_ERROR(CheckShape(i, element[i].shape()));
  return absl::OkStatus();
}

absl::Status ElementSpec::Output(Context& context, Element element) const {
  RETURN_IF_ERROR(Check(element));
  for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, std::move(element[i]));
  return absl::OkStatus();
}

absl::Status ElementSpec::Check(const std::vector<DataType>& types,
                                const std::vector<PartialShape>& shapes) const {
  if (!types_.empty() && types != types_) {
    return InvalidArgument("Data type mismatch: expected ", TypesText(types_), " but got ",
                           TypesText(types));
  }
  if (!shapes_.empty() && shapes.size() != shapes_.size()) {
    return InvalidArgument("Number of components does not match: expected ", shapes_.size(),
                           " shapes but got ", shapes.size(), ".");
  }
  for (size_t i = 0; i < shapes_.size(); ++i) RETURN_IF_ERROR(CheckShape(i, shapes[i]));
  return absl::OkStatus();
}

absl::Status ElementSpec::CheckShape(size_t component, const PartialShape& shape) const {
  if (AreCompatible(shapes_[component], shape)) return absl::OkStatus();
  return InvalidArgument("Incompatible shapes at component ", component, ": expected ",
                         ToString(shapes_[component]), " but got ", ToString(shape), ".");
}

absl::Status EndOfSequence() { return OutOfRange("End of sequence"); }

}  // namespace tensord
