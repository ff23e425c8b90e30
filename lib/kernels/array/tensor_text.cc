#include "tensord/lib/kernels/array/tensor_text.h"

#include <algorithm>
#include <string_view>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

// The short form if it reads back as the same number, else one that always does.
std::string NumberText(float value) {
  const std::string text = absl::StrFormat("%.6g", value);
  float parsed = 0;
  return absl::SimpleAtof(text, &parsed) && parsed == value ? text : absl::StrFormat("%.9g", value);
}

std::string NumberText(double value) {
  const std::string text = absl::StrFormat("%.15g", value);
  double parsed = 0;
  return absl::SimpleAtod(text, &parsed) && parsed == value ? text
                                                            : absl::StrFormat("%.17g", value);
}

void AppendElement(const Tensor& tensor, int64_t index, std::string_view quote, std::string& text) {
  if (tensor.dtype() == DataType::kString) {
    absl::StrAppend(&text, quote, absl::Utf8SafeCEscape(tensor.data<std::string>()[index]), quote);
    return;
  }
  if (tensor.dtype() == DataType::kResource) {
    absl::StrAppend(&text, "<ResourceHandle(name=\"",
                    tensor.data<ResourceHandle>()[index].address().name, "\")>");
    return;
  }
  if (IsCoded(tensor.dtype())) {
    double value = 0;
    RowCaster(tensor.dtype(), DataType::kDouble)(
        tensor.data() + index * DataTypeSize(tensor.dtype()), 1, &value);
    text += NumberText(value);
    return;
  }
  const absl::Status shown = VisitType(kRealTypes | Types<bool>(), tensor.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const T value = tensor.data<T>()[index];
    if constexpr (std::is_integral_v<T>) {
      absl::StrAppend(&text, +value);
    } else {
      text += NumberText(+value);
    }
  });
  if (!shown.ok()) text += "?";
}

// The recursion of both writers is as deep as the rank.
class HeadWriter {
 public:
  HeadWriter(const Tensor& tensor, int64_t limit, std::string& text)
      : tensor_(tensor), limit_(limit), text_(text) {}

  void Write(int axis) {
    const bool innermost = axis == tensor_.rank() - 1;
    int64_t position = 0;
    for (; position < tensor_.dim(axis) && written_ < limit_; ++position) {
      if (innermost) {
        if (position > 0) text_ += ' ';
        AppendElement(tensor_, written_++, "", text_);
      } else {
        text_ += '[';
        Write(axis + 1);
        text_ += ']';
      }
    }
    if (innermost && axis > 0 && position < tensor_.dim(axis)) text_ += "...";
  }

 private:
  const Tensor& tensor_;
  const int64_t limit_;
  std::string& text_;
  int64_t written_ = 0;
};

// Writes slice number `slice` of those that the axes before `axis` tell apart.
void WriteEdges(const Tensor& tensor, int64_t limit, int axis, int64_t slice, std::string& text) {
  if (axis == tensor.rank()) return AppendElement(tensor, slice, "\"", text);
  const int inner_axes = tensor.rank() - axis - 1;
  const auto separate = [&] {
    text.append(inner_axes, '\n').append(inner_axes ? axis + 1 : 1, ' ');
  };
  const int64_t count = tensor.dim(axis);
  text += '[';
  for (int64_t position = 0; position < count; ++position) {
    const bool skipped = position == limit && count - limit > limit;
    if (position > 0 || skipped) separate();
    if (skipped) {
      text += "...";
      position = count - limit - 1;
    } else {
      WriteEdges(tensor, limit, axis + 1, slice * count + position, text);
    }
  }
  text += ']';
}

int64_t ClampLimit(const Tensor& tensor, int64_t limit) {
  return limit < 0 ? tensor.num_elements() : std::min(limit, tensor.num_elements());
}

}  // namespace

std::string SummarizeHead(const Tensor& tensor, int64_t limit) {
  limit = ClampLimit(tensor, limit);
  std::string text;
  HeadWriter(tensor.rank() == 0 ? tensor.Reshaped({1}) : tensor, limit, text).Write(0);
  if (limit < tensor.num_elements()) text += "...";
  return text;
}

std::string SummarizeEdges(const Tensor& tensor, int64_t limit) {
  if (tensor.rank() == 0 && limit == 0) return "...";
  std::string text;
  WriteEdges(tensor, ClampLimit(tensor, limit), 0, 0, text);
  return text;
}

}  // namespace tensord
