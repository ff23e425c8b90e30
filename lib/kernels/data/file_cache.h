#ifndef TENSORD_LIB_KERNELS_DATA_FILE_CACHE_H_
#define TENSORD_LIB_KERNELS_DATA_FILE_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/kernels/data/cursor.h"

namespace tensord {

// A pass over a dataset that is cached in a checkpoint at `prefix`, laid out as TensorFlow does it.
// It reads the cache if that exists, and otherwise reads the source and writes the cache, which
// appears only when it is whole. Meanwhile a lock file keeps other writers out.
class FileCacheIterator final : public Iterator {
 public:
  FileCacheIterator(DatasetPtr source, std::string prefix)
      : source_(std::move(source)), prefix_(std::move(prefix)) {}
  ~FileCacheIterator() override { StopWriting(); }

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override;
  // A pass that is restored in the midst of writing goes on without it.
  void Checkpoint(IteratorContext& context, IteratorState& state) override;

 private:
  std::string LockPath() const;
  std::string Key(size_t component) const;

  absl::Status Start(IteratorContext& context);
  absl::StatusOr<bool> Read(Element& element);
  absl::Status Write(const Element& element);
  void StopWriting();

  const DatasetPtr source_;
  const std::string prefix_;
  bool is_started_ = false;
  bool reads_cache_ = false;
  int64_t index_ = 0;
  std::optional<BundleReader> reader_;
  std::optional<BundleWriter> writer_;
  Cursor input_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_FILE_CACHE_H_
