#include "tensord/platform/exception_status.h"

#include <exception>
#include <new>
#include <stdexcept>

namespace tensord {

absl::Status StatusOfCurrentException() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("Out of memory");
  } catch (const std::length_error& error) {
    return ResourceExhausted("Out of memory: ", error.what());
  } catch (const absl::BadStatusOrAccess& error) {
    return error.status();
  } catch (const std::exception& error) {
    return Internal("Unexpected exception: ", error.what());
  }
}

}  // namespace tensord
