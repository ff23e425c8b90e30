#include "tensord/lib/framework/tensor.h"

#include <cstring>
#include <memory>
#include <new>

#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

constexpr Types<std::string, ResourceHandle, Variant, VariableRef> kObjectTypes;
static_assert(sizeof(ResourceHandle) == sizeof(VariableRef) &&
              sizeof(Variant) == sizeof(VariableRef));

template <typename Visitor>
void VisitObjects(DataType dtype, void* elements, Visitor visit) {
  VisitType(kObjectTypes, dtype, [&](auto tag) {
    visit(static_cast<TypeOf<decltype(tag)>*>(elements));
  }).IgnoreError();
}

void* ElementsOf(void* block) { return static_cast<char*>(block) + kBlockAlignment; }

// Tile and its like can multiply one long string past any limit.
size_t TextBytes(DataType dtype, const void* elements, int64_t count) {
  if (dtype != DataType::kString) return 0;
  size_t bytes = 0;
  for (const std::string& text : absl::MakeSpan(static_cast<const std::string*>(elements), count)) {
    bytes += text.size();
  }
  return bytes;
}

void Assign(DataType dtype, const void* from, void* to, int64_t count) {
  if (IsPlain(dtype)) {
    if (count > 0) std::memcpy(to, from, count * DataTypeSize(dtype));
    return;
  }
  VisitObjects(dtype, to, [&](auto* elements) {
    std::copy_n(static_cast<const std::remove_pointer_t<decltype(elements)>*>(from), count,
                elements);
  });
}

}  // namespace

Tensor::Tensor(const Tensor& other)
    : buffer_(other.buffer_),
      data_(other.data_),
      num_elements_(other.num_elements_),
      dtype_(other.dtype_),
      shape_(other.shape_) {
  if (buffer_ != nullptr) buffer_->owners.fetch_add(1, std::memory_order_relaxed);
}

Tensor& Tensor::operator=(const Tensor& other) {
  if (this == &other) return *this;
  // First, since it alone can fail. An executor's slot mostly has the shape from the step before.
  if (shape_ != other.shape_) shape_ = other.shape_;
  if (other.buffer_ != nullptr) other.buffer_->owners.fetch_add(1, std::memory_order_relaxed);
  data_ = other.data_;
  num_elements_ = other.num_elements_;
  dtype_ = other.dtype_;
  if (Buffer* const old = std::exchange(buffer_, other.buffer_)) Release(old);
  return *this;
}

absl::StatusOr<Tensor> Tensor::Allocate(DataType dtype, Shape shape) {
  const int64_t count = shape.num_elements();
  if (count < 0) return InvalidArgument("The shape ", shape, " is negative or too large");
  const int element_size = DataTypeSize(dtype);
  if (element_size == 0) return InvalidArgument("Cannot make a tensor of type ", dtype);
  int64_t bytes = 0;
  void* block = nullptr;
  if (!__builtin_mul_overflow(count, element_size, &bytes)) {
    block = AllocateBlock(kBlockAlignment + bytes);
  }
  if (block == nullptr) {
    return OutOfMemory(absl::StrCat("allocating tensor with shape", shape, " and type ", dtype));
  }
  Tensor tensor;
  tensor.buffer_ = new (block) Buffer{{1}, count, kBlockAlignment + bytes, dtype};
  tensor.data_ = ElementsOf(block);
  tensor.num_elements_ = count;
  tensor.dtype_ = dtype;
  tensor.shape_ = std::move(shape);
  if (!IsPlain(dtype)) {
    VisitObjects(dtype, tensor.data_,
                 [&](auto* elements) { std::uninitialized_value_construct_n(elements, count); });
  }
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Zeros(DataType dtype, Shape shape) {
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype, std::move(shape)));
  if (IsPlain(dtype)) std::memset(tensor.data_, 0, tensor.num_bytes());
  return tensor;
}

Tensor Tensor::AllocateSmall(DataType dtype, Shape shape) {
  return Allocate(dtype, std::move(shape)).value();
}

void Tensor::Release(Buffer* buffer) {
  // A sole owner has no one to race with, and so saves the locked instruction.
  if (buffer->owners.load(std::memory_order_acquire) != 1 &&
      buffer->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (!IsPlain(buffer->dtype)) {
    VisitObjects(buffer->dtype, ElementsOf(buffer),
                 [&](auto* elements) { std::destroy_n(elements, buffer->num_elements); });
  }
  FreeBlock(buffer, buffer->block_bytes);
}

Tensor Tensor::Reshaped(Shape shape) const {
  Tensor reshaped = *this;
  reshaped.shape_ = std::move(shape);
  return reshaped;
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  const int64_t row_elements = shape_.Product(1, rank());
  Tensor view = *this;
  view.data_ = view.mutable_data() + begin * row_elements * DataTypeSize(dtype_);
  view.num_elements_ = (end - begin) * row_elements;
  view.shape_[0] = end - begin;
  return view;
}

absl::StatusOr<Tensor> Tensor::Clone() const {
  ASSIGN_OR_RETURN(Tensor clone, Allocate(dtype_, shape_));
  RETURN_IF_ERROR(CopyElements(dtype_, data_, clone.data_, num_elements_));
  return clone;
}

absl::Status CopyElements(DataType dtype, const void* from, void* to, int64_t count) {
  const size_t bytes = TextBytes(dtype, from, count);
  if (bytes > 0 && !HasRoomFor(static_cast<double>(bytes))) return OutOfMemory("copying strings");
  Assign(dtype, from, to, count);
  return absl::OkStatus();
}

void CopyElementsInLoop(DataType dtype, const void* from, void* to, int64_t count) {
  if (!ScratchScope::MustSkip(TextBytes(dtype, from, count))) Assign(dtype, from, to, count);
}

}  // namespace tensord
