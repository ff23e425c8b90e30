#include "tensord/lib/kernels/lists/tensor_array.h"

#include <cstddef>
#include <utility>

#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/lists/list_access.h"
#include "tensord/lib/kernels/lists/variant_arithmetic.h"

namespace tensord {
namespace {

Shape Prepend(Shape leading_dims, const Shape& shape) {
  leading_dims.Append(shape);
  return leading_dims;
}

}  // namespace

TensorArray::TensorArray(Options options)
    : options_(std::move(options)),
      element_shape_(options_.element_shape),
      can_grow_(options_.dynamic_size) {}

template <typename... Parts>
absl::Status TensorArray::Error(const Parts&... parts) const {
  return InvalidArgument("TensorArray ", options_.name, parts...);
}

absl::StatusOr<std::shared_ptr<TensorArray>> TensorArray::Create(Options options, int64_t size) {
  if (size < 0) return InvalidArgument("Size should be >= 0, got ", size);
  std::shared_ptr<TensorArray> array(new TensorArray(std::move(options)));
  MutexLock lock(array->mu_);
  RETURN_IF_ERROR(array->Grow(size));
  return array;
}

ResourceState TensorArray::Capture() const {
  ResourceState state;
  state.values.push_back(Tensor::Scalar(options_.name));
  state.AddType(options_.dtype);
  MutexLock lock(mu_);
  state.AddShape(element_shape_);
  for (const bool flag : {can_grow_, options_.clear_after_read, options_.identical_element_shapes,
                          options_.is_gradient, has_summed_, closed_}) {
    state.AddInt(flag ? 1 : 0);
  }
  state.AddInt(split_count_.value_or(-1));
  for (const Element& element : elements_) {
    state.AddInt(static_cast<int64_t>(element.state));
    state.AddShape(element.shape);
    state.values.push_back(element.value);
  }
  return state;
}

absl::StatusOr<std::shared_ptr<TensorArray>> TensorArray::Load(StateReader& state) {
  Options options;
  ASSIGN_OR_RETURN(const Tensor name, state.Next(DataType::kString, 0));
  options.name = name.scalar<std::string>();
  ASSIGN_OR_RETURN(options.dtype, state.Type());
  ASSIGN_OR_RETURN(options.element_shape, state.ShapeValue());
  for (bool* const flag : {&options.dynamic_size, &options.clear_after_read,
                           &options.identical_element_shapes, &options.is_gradient}) {
    ASSIGN_OR_RETURN(*flag, state.Int());
  }
  ASSIGN_OR_RETURN(std::shared_ptr<TensorArray> array, Create(std::move(options), 0));
  MutexLock lock(array->mu_);
  ASSIGN_OR_RETURN(array->has_summed_, state.Int());
  ASSIGN_OR_RETURN(array->closed_, state.Int());
  ASSIGN_OR_RETURN(const int64_t split_count, state.Int());
  if (split_count >= 0) array->split_count_ = split_count;
  while (!state.empty()) {
    ASSIGN_OR_RETURN(const int64_t progress, state.Int());
    ASSIGN_OR_RETURN(const PartialShape shape, state.ShapeValue());
    ASSIGN_OR_RETURN(Tensor value, state.Next());
    array->elements_.push_back(
        {std::move(value), shape.value_or(Shape()), static_cast<Element::State>(progress)});
  }
  return array;
}

absl::StatusOr<std::shared_ptr<TensorArray>> TensorArray::MakeGradient(const Shape& leading_dims) {
  MutexLock lock(mu_);
  RETURN_IF_ERROR(CheckOpen());
  if (has_summed_) return Error(" has no gradient, because several writes to it were summed");
  can_grow_ = false;
  Options options;
  options.name = absl::StrCat(options_.name, "@gradients");
  options.dtype = options_.dtype;
  if (element_shape_) options.element_shape = Prepend(leading_dims, *element_shape_);
  options.identical_element_shapes = options_.identical_element_shapes;
  options.is_gradient = true;
  ASSIGN_OR_RETURN(std::shared_ptr<TensorArray> gradient,
                   Create(std::move(options), static_cast<int64_t>(elements_.size())));
  MutexLock gradient_lock(gradient->mu_);
  gradient->split_count_ = split_count_;
  for (size_t i = 0; i < elements_.size(); ++i) {
    if (elements_[i].state == Element::State::kEmpty) continue;
    gradient->elements_[i] = {Tensor(), Prepend(leading_dims, elements_[i].shape),
                              Element::State::kWritten};
  }
  return gradient;
}

absl::StatusOr<int64_t> TensorArray::Size() const {
  MutexLock lock(mu_);
  RETURN_IF_ERROR(CheckOpen());
  return elements_.size();
}

absl::StatusOr<int64_t> TensorArray::GrowTo(int64_t wanted) {
  MutexLock lock(mu_);
  RETURN_IF_ERROR(CheckOpen());
  if (can_grow_) RETURN_IF_ERROR(Grow(wanted));
  return elements_.size();
}

absl::Status TensorArray::Write(ThreadPool& pool, int64_t index, Tensor value) {
  MutexLock lock(mu_);
  RETURN_IF_ERROR(CheckOpen());
  if (can_grow_) RETURN_IF_ERROR(Grow(index + 1));
  if (!InRange(index, static_cast<int64_t>(elements_.size()))) {
    return Error(": Tried to write to index ", index,
                 " but array is not resizeable and size is: ", elements_.size());
  }
  const auto refuse = [&](const auto&... reason) {
    return Error(": Could not write to TensorArray index ", index, " because ", reason...);
  };
  if (!AreCompatible(element_shape_, value.shape())) {
    return refuse("the value shape is ", value.shape(),
                  " which is incompatible with the TensorArray's inferred element shape: ",
                  ToString(element_shape_), " (consider setting infer_shape=False).");
  }
  if (options_.identical_element_shapes) element_shape_ = value.shape();
  Element& element = elements_[index];
  if (element.state == Element::State::kRead) return refuse("it has already been read.");
  if (element.state == Element::State::kWritten) {
    if (!options_.is_gradient) return refuse("it has already been written to.");
    return AddTo(pool, index, std::move(value));
  }
  element.shape = value.shape();
  element.value = std::move(value);
  element.state = Element::State::kWritten;
  return absl::OkStatus();
}

absl::Status TensorArray::AddTo(ThreadPool& pool, int64_t index, Tensor addend) {
  Element& element = elements_[index];
  if (addend.shape() != element.shape) {
    return Error(": Could not aggregate to TensorArray index ", index,
                 " because the existing shape is ", element.shape, " but the new input shape is ",
                 addend.shape(), ".");
  }
  if (!element.value.has_value() || addend.num_elements() == 0) {
    element.value = std::move(addend);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(element.value, AddItems(pool, element.value, addend));
  has_summed_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TensorArray::Read(int64_t index) {
  MutexLock lock(mu_);
  RETURN_IF_ERROR(CheckOpen());
  if (!InRange(index, static_cast<int64_t>(elements_.size()))) {
    if (index < 0 || !options_.is_gradient) {
      return InvalidArgument("Tried to read from index ", index,
                             " but array size is: ", elements_.size());
    }
    ASSIGN_OR_RETURN(const Shape shape, ShapeOfZeros(index));
    return Tensor::Zeros(options_.dtype, shape);
  }
  Element& element = elements_[index];
  if (element.state == Element::State::kRead && options_.clear_after_read) {
    return Error(": Could not read index ", index,
                 " twice because it was cleared after a previous read (perhaps try setting "
                 "clear_after_read = false?).");
  }
  if (element.state == Element::State::kEmpty) {
    ASSIGN_OR_RETURN(element.shape, ShapeOfZeros(index));
  }
  if (!element.value.has_value()) {
    ASSIGN_OR_RETURN(element.value, Tensor::Zeros(options_.dtype, element.shape));
  }
  element.state = Element::State::kRead;
  if (options_.clear_after_read) return std::move(element.value);
  return element.value;
}

absl::StatusOr<Shape> TensorArray::ShapeOfZeros(int64_t index) const {
  if (element_shape_ && IsFullyDefined(element_shape_)) return *element_shape_;
  return Error(": Could not read from TensorArray index ", index,
               ", which was never written, because the element shape is not fully defined: ",
               ToString(element_shape_), ". With a full element_shape it would read as zeros.");
}

absl::Status TensorArray::RefineElementShape(const PartialShape& shape) {
  MutexLock lock(mu_);
  ASSIGN_OR_RETURN(element_shape_, MergeShapes(element_shape_, shape));
  return absl::OkStatus();
}

void TensorArray::MarkSplit(int64_t count) {
  MutexLock lock(mu_);
  if (!options_.is_gradient) split_count_ = count;
}

absl::StatusOr<int64_t> TensorArray::NumPieces() const {
  MutexLock lock(mu_);
  RETURN_IF_ERROR(CheckOpen());
  return options_.is_gradient && split_count_ ? *split_count_ : elements_.size();
}

void TensorArray::Close() {
  MutexLock lock(mu_);
  elements_ = std::vector<Element>();
  closed_ = true;
}

absl::Status TensorArray::CheckOpen() const {
  return closed_ ? Error(" has already been closed.") : absl::OkStatus();
}

absl::Status TensorArray::Grow(int64_t size) {
  if (size <= static_cast<int64_t>(elements_.size())) return absl::OkStatus();
  RETURN_IF_ERROR(CheckItemsFitMemory(size, sizeof(Element)));
  elements_.resize(size);
  return absl::OkStatus();
}

}  // namespace tensord
