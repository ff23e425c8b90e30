#include "tensord/lib/kernels/strings/hash_ops.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/strings/map_strings.h"
#include "tensord/lib/kernels/strings/string_tensors.h"
#include "tensord/platform/fingerprint.h"
#include "tensord/platform/hash.h"
#include "tensord/platform/sip_hash.h"

namespace tensord {
namespace {

struct Murmur {
  explicit Murmur(const Attrs& /*attrs*/) {}
  uint64_t operator()(std::string_view text) const { return Hash64(text); }
};

struct Farm {
  explicit Farm(const Attrs& /*attrs*/) {}
  uint64_t operator()(std::string_view text) const { return Fingerprint64(text); }
};

struct Sip {
  explicit Sip(const Attrs& attrs) {
    const std::vector<int64_t> words = attrs.Ints("key");
    if (words.size() == 2) {
      key = {static_cast<uint64_t>(words[0]), static_cast<uint64_t>(words[1])};
    } else {
      attrs.Reject(InvalidArgument("Key must have 2 elements, but has ", words.size()));
    }
  }
  uint64_t operator()(std::string_view text) const { return SipHash(key, text); }

  SipHashKey key = {};
};

template <typename Hash>
struct StringToHashBucket {
  explicit StringToHashBucket(const Attrs& attrs)
      : hash(attrs), num_buckets(attrs.Int("num_buckets")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return MapStrings<int64_t>(context, input, 15,
                               [&](std::string_view text) { return hash(text) % num_buckets; });
  }

  Hash hash;
  uint64_t num_buckets;
};

// What a stock master makes of AsString followed by StringToHashBucketFast.
struct IntegerToHashBucket {
  explicit IntegerToHashBucket(const Attrs& attrs) : num_buckets(attrs.Int("num_buckets")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kInt64, input.shape()));
    const Integers ids(input);
    auto* const buckets = result.mutable_data<uint64_t>();
    context.pool().ParallelFor(ids.size(), 25, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        buckets[i] = Fingerprint64(absl::AlphaNum(ids[i]).Piece()) % num_buckets;
      }
    });
    return result;
  }

  uint64_t num_buckets;
};

// One fingerprint for each row. A row of several strings stands for their fingerprints.
struct Fingerprint {
  explicit Fingerprint(const Attrs& attrs) {
    if (const DataType dtype = attrs.Type("T"); !IsPlain(dtype) && dtype != DataType::kString) {
      attrs.Reject(InvalidArgument("Data type not supported: ", dtype));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& data,
                                    const Tensor& method) const {
    ASSIGN_OR_RETURN(const std::string_view name, ReadString(method, "The method"));
    if (name != "farmhash64") return InvalidArgument("Unsupported fingerprint method: ", name);
    if (data.rank() == 0) return InvalidArgument("The data should have at least one dimension");
    const int64_t row_size = data.shape().Product(1, data.rank());
    const bool is_text = data.dtype() == DataType::kString;
    Tensor plain = data;
    if (is_text) {
      ASSIGN_OR_RETURN(plain, MapStrings<uint64_t>(context, data, 10, Fingerprint64));
    }
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kUint8, {data.dim(0), 8}));
    for (int64_t row = 0; row < data.dim(0); ++row) {
      const int64_t row_bytes = row_size * DataTypeSize(plain.dtype());
      result.mutable_data<uint64_t>()[row] =
          is_text && row_size == 1
              ? plain.data<uint64_t>()[row]
              : Fingerprint64(std::string_view(plain.data() + row * row_bytes, row_bytes));
    }
    return result;
  }
};

}  // namespace

void RegisterHashOps(OpRegistry& ops) {
  ops.Add<StringToHashBucket<Murmur>>("StringToHashBucket");
  ops.Add<StringToHashBucket<Farm>>("StringToHashBucketFast");
  ops.Add<StringToHashBucket<Sip>>("StringToHashBucketStrong");
  ops.Add<IntegerToHashBucket>("_TensorToHashBucketFast", kIndexTypes | Types<int8_t, int16_t>());
  ops.Add<Fingerprint>("Fingerprint");
}

}  // namespace tensord
