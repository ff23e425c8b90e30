#include "tensord/lib/kernels/input/proto_ops.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/kernels/input/proto_schema.h"
#include "tensord/lib/kernels/input/proto_wire.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::UnknownFieldSet;

// Without one, the parser would write what users sent to the log.
struct FirstTextError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, absl::string_view message) override {
    if (text.empty()) text = absl::StrCat(line + 1, ":", column + 1, ": ", message);
  }

  std::string text;
};

std::vector<DataType> ReadFieldTypes(const Attrs& attrs, const char* name) {
  std::vector<DataType> types = attrs.TypeList(name);
  if (types.size() != attrs.Strings("field_names").size()) {
    attrs.Reject(InvalidArgument("field_names and ", name, " must have the same length"));
  }
  return types;
}

class DecodeProto {
 public:
  explicit DecodeProto(const Attrs& attrs)
      : schema_(attrs),
        types_(ReadFieldTypes(attrs, "output_types")),
        is_text_(attrs.String("message_format") == "text"),
        sanitizes_(attrs.Bool("sanitize")) {
    if (!is_text_ && attrs.String("message_format") != "binary") {
      attrs.Reject(InvalidArgument("format must be one of binary or text"));
    }
  }

  absl::Status operator()(Context& context, const Tensor& messages) const {
    RETURN_IF_ERROR(schema_.Load(context.step().cancellation));
    std::vector<FieldColumn> columns;
    for (const FieldDescriptor* field : schema_.fields()) {
      if (const DataType dtype = types_[columns.size()]; !CanHold(dtype, *field)) {
        return InvalidArgument("Unexpected output type for ", field->full_name(), ": ",
                               field->cpp_type_name(), " to ", dtype);
      }
      columns.emplace_back(*field);
    }
    Shape shape = messages.shape();
    shape.Append(static_cast<int64_t>(columns.size()));
    ASSIGN_OR_RETURN(Tensor sizes, context.Allocate(DataType::kInt32, shape));
    auto* size = sizes.mutable_data<int32_t>();
    for (const std::string& bytes : messages.span<std::string>()) {
      UnknownFieldSet message;
      RETURN_IF_ERROR(Parse(bytes, message));
      for (FieldColumn& column : columns) {
        ASSIGN_OR_RETURN(*size++, column.AddMessage(message));
      }
    }
    context.set_output(0, std::move(sizes));
    for (int i = 0; i < columns.size(); ++i) {
      ASSIGN_OR_RETURN(Tensor values, std::move(columns[i]).Finish(messages.shape()));
      if (values.dtype() != types_[i]) {
        ASSIGN_OR_RETURN(values, CastTensor(values, types_[i], context.pool()));
      }
      context.set_output(1 + i, std::move(values));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Parse(const std::string& bytes, UnknownFieldSet& message) const {
    if (!is_text_ && !sanitizes_) {
      return message.ParseFromString(bytes) ? absl::OkStatus()
                                            : DataLoss("Unable to parse binary protobuf");
    }
    const std::unique_ptr<google::protobuf::Message> typed(schema_.prototype().New());
    if (is_text_) {
      FirstTextError error;
      google::protobuf::TextFormat::Parser parser;
      parser.RecordErrorsTo(&error);
      parser.SetRecursionLimit(100);  // That of the binary format. By default there is none.
      if (!parser.ParseFromString(bytes, typed.get())) {
        return DataLoss("Unable to parse text protobuf: ", error.text);
      }
    } else if (!typed->ParsePartialFromString(bytes) || !typed->IsInitialized()) {
      return DataLoss("Unable to parse binary protobuf");
    }
    if (message.ParseFromString(typed->SerializeAsString())) return absl::OkStatus();
    return DataLoss("Unable to reserialize the protobuf");
  }

  ProtoSchema schema_;
  std::vector<DataType> types_;
  bool is_text_;
  bool sanitizes_;
};

class EncodeProto {
 public:
  explicit EncodeProto(const Attrs& attrs) : schema_(attrs) {
    ReadFieldTypes(attrs, "Tinput_types");
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& sizes) const {
    RETURN_IF_ERROR(schema_.Load(context.step().cancellation));
    const std::vector<const FieldDescriptor*>& fields = schema_.fields();
    const auto count = static_cast<int64_t>(fields.size());
    ASSIGN_OR_RETURN(const std::vector<Tensor> values, ReadValues(context));
    const Shape batch = values[0].shape().Sub(0, values[0].rank() - 1);
    Shape wanted = batch;
    wanted.Append(count);
    if (sizes.shape() != wanted) {
      return InvalidArgument("sizes should be batch_size + [len(field_names)]. Saw: ",
                             sizes.shape(), " but expected: ", wanted);
    }
    std::vector<int64_t> order(count);  // Fields are written by their numbers.
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return std::pair(fields[a]->number(), a) < std::pair(fields[b]->number(), b);
    });

    ASSIGN_OR_RETURN(Tensor messages, context.Allocate(DataType::kString, batch));
    for (int64_t m = 0; m < messages.num_elements(); ++m) {
      UnknownFieldSet message;
      for (const int64_t i : order) {
        const int64_t width = values[i].dim(batch.rank());
        const int64_t size = sizes.data<int32_t>()[m * count + i];
        if (size > width) {
          return InvalidArgument("Size to write must be <= value tensor size for field ",
                                 fields[i]->name(), ": ", size, " vs. ", width);
        }
        RETURN_IF_ERROR(AddField(*fields[i], values[i], m * width, m * width + size, message));
      }
      if (!message.SerializeToString(messages.mutable_data<std::string>() + m)) {
        return InvalidArgument("Message ", m, " is too large for a protobuf");
      }
    }
    return messages;
  }

 private:
  // In their fields' natural types.
  absl::StatusOr<std::vector<Tensor>> ReadValues(Context& context) const {
    std::vector<Tensor> all;
    for (const FieldDescriptor* field : schema_.fields()) {
      Tensor values = context.inputs()[1 + all.size()];
      if (!CanHold(values.dtype(), *field)) {
        return InvalidArgument("Incompatible type for field ", field->name(),
                               ". Saw dtype: ", values.dtype(),
                               " but field type is: ", field->type_name());
      }
      const int last = values.rank() - 1;
      if (last < 1) {
        return InvalidArgument("Invalid shape for field ", field->name(), ". Saw shape ",
                               values.shape(), " but it should be at least a matrix.");
      }
      if (!all.empty() && (values.rank() != all[0].rank() ||
                           values.shape().Sub(0, last) != all[0].shape().Sub(0, last))) {
        return InvalidArgument("Values must match up to the last dimension, got ", all[0].shape(),
                               " and ", values.shape());
      }
      if (values.dtype() != NaturalType(*field)) {
        ASSIGN_OR_RETURN(values, CastTensor(values, NaturalType(*field), context.pool()));
      }
      all.push_back(std::move(values));
    }
    return all;
  }

  ProtoSchema schema_;
};

}  // namespace

void RegisterProtoOps(OpRegistry& ops) {
  ops.Add<Blocking<DecodeProto>>("DecodeProtoV2").Add<Blocking<EncodeProto>>("EncodeProto");
}

}  // namespace tensord
