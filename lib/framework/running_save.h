#ifndef TENSORD_LIB_FRAMEWORK_RUNNING_SAVE_H_
#define TENSORD_LIB_FRAMEWORK_RUNNING_SAVE_H_

namespace tensord {

// Tells the variables of the process that a save holds their values: for long, but not for ever.
// Meanwhile no sparse update copies a large variable, and no wait for readers is given up.
// Thread-safe.
class RunningSave {
 public:
  RunningSave();
  RunningSave(const RunningSave&) = delete;
  RunningSave& operator=(const RunningSave&) = delete;
  ~RunningSave();

  static bool Exists();

  // How many bytes the changed rows of all variables may take before updates slow down. At first
  // that is 0.4% of the task's memory, so a quick save costs little of it. It grows with the cube
  // of the time, so a slow save costs few steps. Infinite while no save runs.
  static double ChangedRowsBudget();
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_RUNNING_SAVE_H_
