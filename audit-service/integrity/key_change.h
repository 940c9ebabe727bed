#ifndef POSTERN_AUDIT_SERVICE_INTEGRITY_KEY_CHANGE_H_
#define POSTERN_AUDIT_SERVICE_INTEGRITY_KEY_CHANGE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/store/store.h"

namespace postern::audit {

// Loads the checkpoint key in `state_dir`, or creates the key if it does not
// exist. Appends a key change record if the log was last signed with another
// key.
absl::StatusOr<CheckpointSigner> LoadAndRegisterSigner(
    Store& store, const std::string& state_dir, absl::Time now);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_INTEGRITY_KEY_CHANGE_H_
