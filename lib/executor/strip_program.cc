#include "tensord/lib/executor/strip_program.h"

#include <algorithm>
#include <array>

#include "tensord/platform/memory.h"

namespace tensord {
namespace {

constexpr int64_t kStripBytes = 512;

struct alignas(kBlockAlignment) Strip {
  std::array<char, kStripBytes> bytes;
};

// Where a value's elements are: those of a tensor move on with each strip, and the rest stay.
struct Place {
  char* At(int64_t offset) const { return moves ? start + offset : start; }

  char* start;
  bool moves;
};

}  // namespace

StripProgram::Value StripProgram::AddOperand(const Tensor& tensor) {
  values_.push_back(&tensor);
  return static_cast<Value>(values_.size() - 1);
}

StripProgram::Value StripProgram::AddStep(const StripKernel& kernel, Value x, Value y) {
  values_.push_back(nullptr);
  return steps_.emplace_back(Step{&kernel, x, y, static_cast<Value>(values_.size() - 1)}).out;
}

template <typename Finish>
void StripProgram::Run(int64_t begin, int64_t end, char* result, Finish finish) const {
  std::vector<Strip> strips(values_.size());
  std::vector<Place> places;
  for (const Tensor* tensor : values_) {
    char* const strip = strips[places.size()].bytes.data();
    const bool is_large = tensor != nullptr && tensor->rank() > 0;
    places.push_back({is_large ? const_cast<char*>(tensor->data()) : strip, is_large});
    for (int64_t at = 0; tensor != nullptr && !is_large && at < kStripBytes; at += element_size_) {
      std::copy_n(tensor->data(), element_size_, strip + at);
    }
  }
  if (result != nullptr) places.back() = {result, true};

  const int64_t strip_size = kStripBytes / element_size_;
  for (; begin < end; begin += strip_size) {
    const int64_t size = std::min(strip_size, end - begin);
    const int64_t offset = begin * element_size_;
    for (const Step& step : steps_) {
      const char* const x = places[step.x].At(offset);
      const char* const y = places[step.y].At(offset);
      if (places[step.x].moves) PiecewiseValue::PrefetchAfter(x, kStripBytes);
      if (places[step.y].moves && y != x) PiecewiseValue::PrefetchAfter(y, kStripBytes);
      step.kernel->MapStrip(x, y, places[step.out].At(offset), size);
    }
    finish(begin, places.back().start, size);
  }
}

void StripProgram::Write(int64_t begin, int64_t end, char* result) const {
  Run(begin, end, result, [](int64_t /*first*/, const void* /*strip*/, int64_t /*size*/) {});
}

void StripProgram::Read(int64_t begin, int64_t end, PiecewiseValue::PieceReader read) const {
  Run(begin, end, nullptr, read);
}

}  // namespace tensord
