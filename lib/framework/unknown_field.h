#ifndef TENSORD_LIB_FRAMEWORK_UNKNOWN_FIELD_H_
#define TENSORD_LIB_FRAMEWORK_UNKNOWN_FIELD_H_

#include "google/protobuf/unknown_field_set.h"

namespace tensord {

// The value of a field that the .proto of `parent` leaves out. It is empty if absent or malformed.
template <typename Field, typename Parent>
Field ParseUnknownField(const Parent& parent, int number) {
  Field value;
  const google::protobuf::UnknownFieldSet& fields = parent.unknown_fields();
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED &&
        !value.MergeFromString(field.length_delimited())) {
      return Field();
    }
  }
  return value;
}

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_UNKNOWN_FIELD_H_
