// Reads the wire form of tf.train.Example and SequenceExample in place, with no message objects.
// Every function returns false for bytes that are malformed, and passes over unknown fields.
#ifndef TENSORD_LIB_KERNELS_INPUT_EXAMPLE_WIRE_H_
#define TENSORD_LIB_KERNELS_INPUT_EXAMPLE_WIRE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "tensord/lib/framework/types.h"

namespace tensord {

namespace example_wire {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint64_t Tag(int field, WireType type = kDelimited) { return field * 8 + type; }

[[gnu::always_inline]] inline bool ReadVarint(const char*& at, const char* end, uint64_t& value) {
  if (at != end && static_cast<int8_t>(*at) >= 0) {
    value = static_cast<uint8_t>(*at++);
    return true;
  }
  value = 0;
  for (int shift = 0; shift < 64 && at != end; shift += 7) {
    const auto byte = static_cast<uint8_t>(*at++);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// Calls `visit(tag, bytes)` for each field until that returns false. A number's bytes are its
// encoding, so that an unpacked value reads as a packed run of one.
template <typename Visit>
[[gnu::always_inline]] inline bool ForEachField(std::string_view message, Visit visit) {
  const char* at = message.data();
  const char* const end = at + message.size();
  while (at != end) {
    uint64_t tag = 0;
    uint64_t size = 0;
    if (!ReadVarint(at, end, tag)) return false;
    if (tag % 8 == kDelimited) {
      if (!ReadVarint(at, end, size)) return false;
    } else if (tag % 8 == kVarint) {
      const char* past = at;
      if (!ReadVarint(past, end, size)) return false;
      size = past - at;
    } else if (tag % 8 == kFixed32 || tag % 8 == kFixed64) {
      size = tag % 8 == kFixed32 ? 4 : 8;
    } else {
      return false;
    }
    if (size > static_cast<uint64_t>(end - at) || !visit(tag, std::string_view(at, size))) {
      return false;
    }
    at += size;
  }
  return true;
}

// An Example's features and a SequenceExample's context have the same number and form.
enum class Map { kFeatures = 1, kFeatureLists = 2 };

// Calls `visit(key, value)` for each entry of one map, also across concatenated examples.
template <typename Visit>
bool ForEachEntry(std::string_view example, Map map, Visit visit) {
  const auto read_entry = [&](uint64_t entry_tag, std::string_view entry) {
    if (entry_tag != Tag(1)) return true;
    std::string_view key;
    std::string_view value;
    const bool is_valid = ForEachField(entry, [&](uint64_t tag, std::string_view bytes) {
      if (tag == Tag(1)) key = bytes;
      if (tag == Tag(2)) value = bytes;
      return true;
    });
    if (is_valid) visit(key, value);
    return is_valid;
  };
  return ForEachField(example, [&](uint64_t tag, std::string_view entries) {
    return tag != Tag(static_cast<int>(map)) || ForEachField(entries, read_entry);
  });
}

// What a Feature holds.
struct Values {
  std::string_view list;
  DataType dtype = DataType::kInvalid;  // If the feature has no list, not even an empty one.
  int64_t count = 0;
};

inline bool ReadFeature(std::string_view feature, Values& values) {
  constexpr DataType kListTypes[] = {DataType::kString, DataType::kFloat, DataType::kInt64};
  values = {};
  const auto find_list = [&](uint64_t tag, std::string_view list) {
    if (tag == Tag(1) || tag == Tag(2) || tag == Tag(3)) values = {list, kListTypes[tag / 8 - 1]};
    return true;
  };
  const auto count = [&](uint64_t tag, std::string_view run) {
    if (tag / 8 != 1) return true;
    if (values.dtype == DataType::kString) {
      ++values.count;
      return tag == Tag(1);
    }
    if (values.dtype == DataType::kFloat) {
      values.count += static_cast<int64_t>(run.size() / sizeof(float));
      return (tag == Tag(1) || tag == Tag(1, kFixed32)) && run.size() % sizeof(float) == 0;
    }
    const auto ends_varint = [](char byte) { return static_cast<int8_t>(byte) >= 0; };
    values.count += std::count_if(run.begin(), run.end(), ends_varint);
    return (tag == Tag(1) || tag == Tag(1, kVarint)) && (run.empty() || ends_varint(run.back()));
  };
  return ForEachField(feature, find_list) && ForEachField(values.list, count);
}

// Assigns what ReadFeature found to `elements`, an array of its type, from index `first` on.
inline bool Decode(const Values& values, void* elements, int64_t first) {
  return ForEachField(values.list, [&](uint64_t tag, std::string_view run) {
    if (tag / 8 != 1) return true;
    if (values.dtype == DataType::kString) {
      static_cast<std::string*>(elements)[first++].assign(run);
    } else if (values.dtype == DataType::kFloat) {
      std::memcpy(static_cast<float*>(elements) + first, run.data(), run.size());
      first += static_cast<int64_t>(run.size() / sizeof(float));
    } else {
      const char* const end = run.data() + run.size();
      for (const char* at = run.data(); at != end;) {
        uint64_t value = 0;
        if (!ReadVarint(at, end, value)) return false;
        static_cast<uint64_t*>(elements)[first++] = value;
      }
    }
    return true;
  });
}

}  // namespace example_wire

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_EXAMPLE_WIRE_H_
