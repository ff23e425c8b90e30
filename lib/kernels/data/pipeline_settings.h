// What the options on a dataset mean for the pipeline that reads it.
#ifndef TENSORD_LIB_KERNELS_DATA_PIPELINE_SETTINGS_H_
#define TENSORD_LIB_KERNELS_DATA_PIPELINE_SETTINGS_H_

#include <string>

#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// A serialized tf.data Options, in which later options override earlier ones.
std::string MergedOptions(const Dataset& root);

// `num_threads` is the size of the task's pool.
Pipeline::Settings SettingsFor(const Dataset& root, int num_threads);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_PIPELINE_SETTINGS_H_
