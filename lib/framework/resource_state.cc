#include "tensord/lib/framework/resource_state.h"

#include <map>

#include "absl/base/no_destructor.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

struct Codecs {
  Mutex mu;
  std::map<std::string, ResourceCodec, std::less<>> by_kind ABSL_GUARDED_BY(mu);
  std::map<std::type_index, const ResourceCodec*> by_type ABSL_GUARDED_BY(mu);
};

Codecs& AllCodecs() {
  static absl::NoDestructor<Codecs> codecs;
  return *codecs;
}

}  // namespace

void ResourceState::AddShape(const PartialShape& shape) {
  values.push_back(shape ? Tensor::Vector(shape->dims()) : Tensor());
}

absl::StatusOr<Tensor> StateReader::Next() {
  if (empty()) return DataLoss("The state of ", name_, " ends after ", next_, " values");
  return std::move(values_[next_++]);
}

absl::StatusOr<Tensor> StateReader::Next(DataType dtype, int rank) {
  ASSIGN_OR_RETURN(Tensor value, Next());
  if (value.dtype() == dtype && value.rank() == rank) return value;
  return DataLoss("Value ", next_ - 1, " of the state of ", name_, " should be a ", dtype,
                  " tensor of rank ", rank);
}

absl::StatusOr<int64_t> StateReader::Int() {
  ASSIGN_OR_RETURN(const Tensor value, Next(DataType::kInt64, 0));
  return value.scalar<int64_t>();
}

absl::StatusOr<DataType> StateReader::Type() {
  ASSIGN_OR_RETURN(const int64_t number, Int());
  const DataType dtype = FromProto(static_cast<int>(number));
  if (dtype != DataType::kInvalid) return dtype;
  return DataLoss("The state of ", name_, " has the unknown type ", number);
}

absl::StatusOr<PartialShape> StateReader::ShapeValue() {
  if (!empty() && !values_[next_].has_value()) {
    ++next_;
    return PartialShape();
  }
  ASSIGN_OR_RETURN(const Tensor dims, Next(DataType::kInt64, 1));
  return PartialShape(Shape(dims.span<int64_t>()));
}

void RegisterResourceCodec(std::type_index type, ResourceCodec codec) {
  Codecs& codecs = AllCodecs();
  MutexLock lock(codecs.mu);
  const auto [entry, is_new] = codecs.by_kind.try_emplace(codec.kind);
  ResourceCodec& kept = entry->second;
  if (is_new) kept = std::move(codec);
  if (kept.capture) codecs.by_type.try_emplace(type, &kept);
}

const ResourceCodec* FindResourceCodec(const Resource& resource) {
  Codecs& codecs = AllCodecs();
  MutexLock lock(codecs.mu);
  const auto found = codecs.by_type.find(typeid(resource));
  return found == codecs.by_type.end() ? nullptr : found->second;
}

const ResourceCodec* FindResourceCodec(std::string_view kind) {
  Codecs& codecs = AllCodecs();
  MutexLock lock(codecs.mu);
  const auto found = codecs.by_kind.find(kind);
  return found == codecs.by_kind.end() ? nullptr : &found->second;
}

}  // namespace tensord
