#include "tensord/lib/kernels/input/file_dataset_ops.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/compression.h"
#include "tensord/lib/io/glob.h"
#include "tensord/lib/io/record_writer.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/pipeline_run.h"
#include "tensord/lib/kernels/input/csv.h"
#include "tensord/lib/kernels/input/record_file.h"
#include "tensord/platform/file_cancellation.h"

namespace tensord {
namespace {

// The records of a list of files.
class FileDataset : public Dataset {
 public:
  explicit FileDataset(DatasetArgs& args)
      : Dataset(args.definition()), paths_(args.Strings("filenames")) {
    // It is only a hint: InputStream sizes its own buffer.
    args.Require(args.Int("buffer_size") >= -1, "`buffer_size` must be >= 0");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const final;

  const std::vector<std::string>& paths() const { return paths_; }
  virtual OpenedRecordFile Open(size_t file) const = 0;

  // `number` counts the records that were read from the file before this one.
  virtual absl::Status ToElement(std::string& record, size_t /*file*/, int64_t /*number*/,
                                 Element& element) const {
    element.push_back(Tensor::Scalar(std::move(record)));
    return absl::OkStatus();
  }

 private:
  const std::vector<std::string> paths_;
};

// After a file that cannot be opened or read on, it goes on with the next.
class FileIterator final : public Iterator {
 public:
  explicit FileIterator(const FileDataset& dataset)
      : dataset_(dataset), num_files_(static_cast<int64_t>(dataset.paths().size())) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
    const FileCancellation scope(context.cancellation);
    while (index_ < num_files_) {
      if (context.cancellation.cancelled()) return context.cancellation.status();
      const absl::StatusOr<bool> found = ReadRecord();
      if (found.value_or(false)) {
        RETURN_IF_ERROR(dataset_.ToElement(record_, index_, number_++, element));
        return true;
      }
      // The next call takes up the same record.
      if (!found.ok() && context.cancellation.cancelled()) return context.cancellation.status();
      file_ = nullptr;
      unfinished_.reset();
      number_ = 0;
      ++index_;
      RETURN_IF_ERROR(found.status());
    }
    return false;
  }

  void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
    constexpr int64_t kNotOpen = -1;
    int64_t position =
        file_ ? static_cast<int64_t>(unfinished_.value_or(file_->position())) : kNotOpen;
    state.Fields(index_, number_, position);
    // Each record takes a byte at least.
    state.Expect(position == kNotOpen
                     ? InRange(index_, num_files_ + 1) && number_ == 0
                     : InRange(index_, num_files_) && number_ >= 0 && number_ <= position);
    if (state.restoring() && state.ok() && position != kNotOpen) state.Fail(Reopen(position));
  }

 private:
  absl::StatusOr<bool> ReadRecord() {
    if (file_ == nullptr) {
      ASSIGN_OR_RETURN(file_, dataset_.Open(index_));
    }
    if (unfinished_) RETURN_IF_ERROR(file_->Seek(*unfinished_));
    unfinished_ = file_->position();
    absl::StatusOr<bool> found = file_->Read(record_);
    if (found.ok()) unfinished_.reset();
    return found;
  }

  absl::Status Reopen(int64_t position) {
    ASSIGN_OR_RETURN(file_, dataset_.Open(index_));
    return file_->Seek(position);
  }

  const FileDataset& dataset_;
  const int64_t num_files_;
  int64_t index_ = 0;
  int64_t number_ = 0;
  std::unique_ptr<RecordFile> file_;
  std::optional<uint64_t> unfinished_;  // Where the record starts that a cancellation cut short.
  std::string record_;
};

std::unique_ptr<Iterator> FileDataset::MakeIterator(IteratorContext& /*context*/) const {
  return std::make_unique<FileIterator>(*this);
}

Compression CompressionOf(const DatasetArgs& args) {
  if (!args.Has("compression_type")) return Compression::kNone;
  const absl::StatusOr<Compression> compression = ParseCompression(args.String("compression_type"));
  args.Reject(compression.status());
  return compression.value_or(Compression::kNone);
}

struct TfRecordDataset final : FileDataset {
  explicit TfRecordDataset(DatasetArgs& args)
      : FileDataset(args),
        compression(ParseRecordCompression(args.String("compression_type"))),
        offsets(args.Has("byte_offsets") ? args.Ints("byte_offsets")
                                         : std::vector<int64_t>(paths().size())) {
    args.Require(offsets.size() == paths().size(),
                 "`byte_offsets` must be of same size as `filenames`");
    for (const int64_t offset : offsets) args.Require(offset >= 0, "`byte_offsets` must be >= 0");
  }

  OpenedRecordFile Open(size_t file) const override {
    ASSIGN_OR_RETURN(std::unique_ptr<RecordFile> records,
                     OpenTfRecords(paths()[file], compression));
    RETURN_IF_ERROR(records->Seek(offsets[file]));
    return records;
  }

  Compression compression;
  std::vector<int64_t> offsets;
};

struct TextLineDataset final : FileDataset {
  explicit TextLineDataset(DatasetArgs& args)
      : FileDataset(args), compression(CompressionOf(args)) {}

  OpenedRecordFile Open(size_t file) const override {
    return OpenLines(paths()[file], compression, CarriageReturns::kDropAll);
  }

  Compression compression;
};

struct FixedLengthDataset final : FileDataset {
  explicit FixedLengthDataset(DatasetArgs& args)
      : FileDataset(args), compression(CompressionOf(args)) {
    layout.header_bytes = args.Int("header_bytes");
    layout.record_bytes = args.Int("record_bytes");
    layout.footer_bytes = args.Int("footer_bytes");
    args.Reject(layout.Validate());
  }

  OpenedRecordFile Open(size_t file) const override {
    return OpenFixedLengthRecords(paths()[file], compression, layout);
  }

  Compression compression;
  FixedLengthLayout layout;
};

struct CsvDataset final : FileDataset {
  explicit CsvDataset(DatasetArgs& args)
      : FileDataset(args),
        compression(CompressionOf(args)),
        has_header(args.Flag("header")),
        defaults(args.List("record_defaults").begin(), args.List("record_defaults").end()) {
    args.Require(args.Int("buffer_size") > 0, "buffer_size should be positive");
    CsvParser::Options options;
    options.delimiter = args.String("field_delim");
    options.has_quotes = args.Flag("use_quote_delim");
    options.missing_value = args.String("na_value");
    options.selected = args.Ints("select_cols");
    if (args.Has("exclude_cols")) options.excluded = args.Ints("exclude_cols");
    parser = CsvParser::Make(std::move(options), defaults.size());
    args.Reject(parser.status());
    args.Reject(CsvParser::CheckDefaults(defaults));
  }

  OpenedRecordFile Open(size_t file) const override {
    const std::string& path = paths()[file];
    ASSIGN_OR_RETURN(std::unique_ptr<RecordFile> records,
                     OpenCsvRecords(path, compression, parser->syntax()));
    if (!has_header) return records;
    std::string header;
    ASSIGN_OR_RETURN(const bool found, records->Read(header));
    if (!found) return InvalidArgument("Can't read header of file ", path, ", which is empty");
    return records;
  }

  absl::Status ToElement(std::string& record, size_t file, int64_t number,
                         Element& element) const override {
    element.reserve(defaults.size());
    for (const Tensor& fallback : defaults) {
      ASSIGN_OR_RETURN(element.emplace_back(), Tensor::Allocate(fallback.dtype(), {}));
    }
    const absl::Status status =
        parser->Parse(record, defaults, absl::MakeSpan(element), std::nullopt);
    if (status.ok()) return absl::OkStatus();
    return WithPrefix(absl::StrCat(paths()[file], ", row ", number + (has_header ? 2 : 1), ": "),
                      status);
  }

  Compression compression;
  bool has_header;
  std::vector<Tensor> defaults;
  absl::StatusOr<CsvParser> parser;
};

class MatchIterator final : public Iterator {
 public:
  explicit MatchIterator(const std::vector<std::string>& patterns) : patterns_(patterns) {}

  absl::StatusOr<bool> Next(IteratorContext& /*context*/, Element& element) override {
    while (matches_.empty() && InRange(next_pattern_, NumPatterns())) {
      ASSIGN_OR_RETURN(const std::vector<std::string> found, Glob(patterns_[next_pattern_++]));
      matches_.assign(found.rbegin(), found.rend());
    }
    if (matches_.empty()) {
      if (std::exchange(has_answered_, true)) return false;
      return NotFound("Found no files that match the patterns");
    }
    has_answered_ = true;
    element.push_back(Tensor::Scalar(std::move(matches_.back())));
    matches_.pop_back();
    return true;
  }

  void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
    state.Fields(next_pattern_, has_answered_);
    state.Size(matches_);
    for (std::string& match : matches_) state.Fields(match);
  }

 private:
  int64_t NumPatterns() const { return static_cast<int64_t>(patterns_.size()); }

  const std::vector<std::string>& patterns_;
  int64_t next_pattern_ = 0;
  bool has_answered_ = false;
  std::vector<std::string> matches_;  // The next one last.
};

struct MatchingFilesDataset final : Dataset {
  explicit MatchingFilesDataset(DatasetArgs& args)
      : Dataset(args.definition()), patterns(args.Strings("patterns")) {}

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<MatchIterator>(patterns);
  }

  std::vector<std::string> patterns;
};

struct DatasetToTfRecord {
  absl::Status operator()(Context& context, const Tensor& input, const Tensor& path,
                          const Tensor& compression) const {
    RETURN_IF_ERROR(CheckScalar(path, "filename"));
    RETURN_IF_ERROR(CheckScalar(compression, "compression_type"));
    ASSIGN_OR_RETURN(const DatasetPtr dataset,
                     UnwrapDataset(context.step(), context.device(), input));
    if (dataset->types() != std::vector{DataType::kString}) {
      return InvalidArgument("Only a dataset of scalar strings can be written, not one of ",
                             TypesText(dataset->types()));
    }
    ASSIGN_OR_RETURN(RecordWriter writer,
                     RecordWriter::Open(path.scalar<std::string>(),
                                        ParseRecordCompression(compression.scalar<std::string>())));
    PipelineRun run(context, dataset, PipelineRun::Reader::kOneKernel);
    absl::Status status = Copy(run, context.step().cancellation, writer);
    status.Update(writer.Close());
    return status;
  }

  static absl::Status Copy(PipelineRun& run, const Cancellation& cancellation,
                           RecordWriter& writer) {
    for (Element element;;) {
      ASSIGN_OR_RETURN(const bool found, run.Next(cancellation, element));
      if (!found) return absl::OkStatus();
      RETURN_IF_ERROR(CheckScalar(element[0], "each element"));
      RETURN_IF_ERROR(writer.Write(element[0].scalar<std::string>()));
    }
  }
};

}  // namespace

void RegisterFileDatasetOps(OpRegistry& ops) {
  ops.Add<DatasetOp<TfRecordDataset>>("TFRecordDataset")
      .Add<DatasetOp<TfRecordDataset>>("TFRecordDatasetV2")
      .Add<DatasetOp<TextLineDataset>>("TextLineDataset")
      .Add<DatasetOp<FixedLengthDataset>>("FixedLengthRecordDataset")
      .Add<DatasetOp<FixedLengthDataset>>("FixedLengthRecordDatasetV2")
      .Add<DatasetOp<CsvDataset>>("CSVDataset")
      .Add<DatasetOp<CsvDataset>>("CSVDatasetV2")
      .Add<DatasetOp<MatchingFilesDataset>>("MatchingFilesDataset")
      .Add<Blocking<DatasetToTfRecord>>("DatasetToTFRecord");
}

}  // namespace tensord
