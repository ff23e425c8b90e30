#ifndef TENSORD_LIB_KERNELS_DATA_SERVICE_ITERATOR_H_
#define TENSORD_LIB_KERNELS_DATA_SERVICE_ITERATOR_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "tensord/lib/kernels/data/dataset.h"
#include "tensord/protobuf/data_service.pb.h"

namespace tensord {

// How one reader takes part in a job of the tf.data service.
struct ServiceReading {
  std::string address;  // The dispatcher's.
  tensorflow::data::GetOrCreateJobRequest job;
  // For coordinated reads, in which the job has `num_consumers`.
  int64_t consumer_index = 0;
  std::string trainer_id;
  std::string transfer_protocol;
  // How many elements may be buffered or on their way, or kAutotune for one more than the workers.
  int64_t max_outstanding = kAutotune;
  // How often it asks the dispatcher which workers there are.
  absl::Duration refresh_period = absl::Seconds(1);
  // Otherwise a compressed element is given as one variant.
  bool uncompresses = false;
};

// Reads one epoch, which the readers of a named job share if they have the same `repetition`. It
// joins at the first Next, and then fetches in the background. Workers may come, go and restart
// meanwhile, and so may a dispatcher that keeps a journal. Any other error repeats from then on.
std::unique_ptr<Iterator> MakeServiceIterator(ThreadPool& pool, const ServiceReading& reading,
                                              int64_t repetition);

// This task has no tf.data worker in its process, which is what TensorFlow means by local.
absl::Status NoLocalWorker(const tensorflow::data::ProcessingModeDef& mode);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SERVICE_ITERATOR_H_
