#ifndef TENSORD_LIB_KERNELS_LISTS_TENSOR_ARRAY_H_
#define TENSORD_LIB_KERNELS_LISTS_TENSOR_ARRAY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The array through which a v1 loop reads and writes. Each element is written at most once, before
// it is read; one that is not reads as zeros, if its shape is known. Thread-safe.
class TensorArray final : public Resource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow11TensorArrayE";

  struct Options {
    std::string name;
    DataType dtype = DataType::kInvalid;
    PartialShape element_shape;
    bool dynamic_size = false;              // A write beyond the end grows the array.
    bool clear_after_read = true;           // An element can be read once, which frees it.
    bool identical_element_shapes = false;  // The first write fixes the element shape.
    // Writes to one element add up, and there are zeros beyond the end.
    bool is_gradient = false;
  };

  static absl::StatusOr<std::shared_ptr<TensorArray>> Create(Options options, int64_t size);

  ResourceState Capture() const;
  static absl::StatusOr<std::shared_ptr<TensorArray>> Load(StateReader& state);

  // Fixes the size of this array, and makes one for its gradient. Each element of that starts as
  // zeros whose shape is `leading_dims` followed by that of the element here.
  absl::StatusOr<std::shared_ptr<TensorArray>> MakeGradient(const Shape& leading_dims);

  DataType dtype() const { return options_.dtype; }
  // These all fail once the array is closed.
  absl::StatusOr<int64_t> Size() const;
  // The size, which is first raised to `wanted` if it is dynamic.
  absl::StatusOr<int64_t> GrowTo(int64_t wanted);
  // `value` has the array's type.
  absl::Status Write(ThreadPool& pool, int64_t index, Tensor value);
  absl::StatusOr<Tensor> Read(int64_t index);

  // Adds to what is known of the element shape.
  absl::Status RefineElementShape(const PartialShape& shape);

  // Notes that the first `count` elements are the pieces of one tensor, so that its gradient is
  // joined from as many.
  void MarkSplit(int64_t count);
  // How many elements a concatenation takes.
  absl::StatusOr<int64_t> NumPieces() const;

  void Close();

 private:
  struct Element {
    enum class State : uint8_t { kEmpty = 0, kWritten = 1, kRead = 2 };  // These are stored.

    Tensor value;  // Has none for zeros, or once cleared.
    Shape shape;
    State state = State::kEmpty;
  };

  explicit TensorArray(Options options);

  template <typename... Parts>
  absl::Status Error(const Parts&... parts) const;
  absl::Status CheckOpen() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status Grow(int64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status AddTo(ThreadPool& pool, int64_t index, Tensor addend)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // What the element `index` reads as if it has not been written.
  absl::StatusOr<Shape> ShapeOfZeros(int64_t index) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Options options_;

  mutable Mutex mu_;
  std::vector<Element> elements_ ABSL_GUARDED_BY(mu_);
  PartialShape element_shape_ ABSL_GUARDED_BY(mu_);
  std::optional<int64_t> split_count_ ABSL_GUARDED_BY(mu_);
  bool can_grow_ ABSL_GUARDED_BY(mu_);
  bool has_summed_ ABSL_GUARDED_BY(mu_) = false;
  bool closed_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_TENSOR_ARRAY_H_
