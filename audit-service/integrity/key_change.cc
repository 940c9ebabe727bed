#include "audit-service/integrity/key_change.h"

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/record/entry.h"
#include "audit-service/store/store.h"
#include "common/base/status_macros.h"
#include "common/crypto/key_file.h"
#include "common/json/json_text.h"

namespace postern::audit {

absl::StatusOr<CheckpointSigner> LoadAndRegisterSigner(
    Store& store, const std::string& state_dir, absl::Time now) {
  // A log can have records but no registered key if an earlier version wrote
  // it.
  ASSIGN_OR_RETURN(const Store::Extent extent, store.GetExtent());
  const bool is_key_lost =
      extent.last_seq > 0 && !LoadKey(state_dir, kCheckpointKeyFile).ok();
  ASSIGN_OR_RETURN(CheckpointSigner signer, CheckpointSigner::Load(state_dir));
  const std::string public_key = signer.GetPublicKey();
  RETURN_IF_ERROR(
      store.UpdateState("checkpoint_key", [&](const std::string& previous_key) {
        Store::StateUpdate update{public_key};
        if (previous_key.empty() ? is_key_lost : previous_key != public_key)
          update.audit_record = MakeReviewRecord(
              "postern", kKeyChangeTool,
              JsonObjectWriter()
                  .AddOptionalString("previous_public_key", previous_key)
                  .AddString("public_key", public_key)
                  .Finish(),
              now);
        return update;
      }));
  return signer;
}

}  // namespace postern::audit
