#ifndef TENSORD_LIB_KERNELS_DATA_ELEMENT_SPEC_H_
#define TENSORD_LIB_KERNELS_DATA_ELEMENT_SPEC_H_

#include <cstddef>
#include <vector>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// The types and shapes that a node declares in its attrs "output_types" and "output_shapes".
class ElementSpec {
 public:
  explicit ElementSpec(const Attrs& attrs);

  void Capture(ResourceState& state) const;
  static absl::StatusOr<ElementSpec> Load(StateReader& state);

  // INVALID_ARGUMENT unless the other fits. A list that the node leaves empty fits any.
  absl::Status Check(const ElementSpec& other) const { return Check(other.types_, other.shapes_); }
  absl::Status Check(const Dataset& dataset) const {
    return Check(dataset.types(), dataset.shapes());
  }
  absl::Status Check(const Element& element) const;

  // Checks the element, and makes it the kernel's outputs.
  absl::Status Output(Context& context, Element element) const;

 private:
  ElementSpec() = default;

  absl::Status Check(const std::vector<DataType>& types,
                     const std::vector<PartialShape>& shapes) const;
  absl::Status CheckShape(size_t component, const PartialShape& shape) const;

  std::vector<DataType> types_;
  std::vector<PartialShape> shapes_;
};

// What an op that reads an iterator fails with at its end.
absl::Status EndOfSequence();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_ELEMENT_SPEC_H_
