// Determines which of an action's fields a write may set. Used by the SQL
// tools, the typed tools and discovery.

#ifndef POSTERN_POLICY_SERVICE_MODEL_WRITE_PROTECTION_H_
#define POSTERN_POLICY_SERVICE_MODEL_WRITE_PROTECTION_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"

namespace postern::policy {

enum class WriteProtection : uint8_t {
  kNone,
  kKey,  // Only for an update.
  kMasked,
  kSequence,  // An identity or serial column.
  kComputed,  // A generated column, which no write can set.
};

// Returns the reason why `role`, which must have `action`, may not set `field`.
// All reasons except kComputed apply only with a config file, and only if the
// action's "include" does not name the field.
WriteProtection GetWriteProtection(const Entity& entity, const Field& field,
                                   const std::string& role, Action action,
                                   const config::Config& config);

// Returns the error message for a write that sets the protected field `name`.
std::string DescribeWriteProtection(WriteProtection protection,
                                    absl::string_view name, Action action);

// Returns the mask of `field` for a read by `role`, or else `field.mask`.
std::optional<config::Mask> GetMask(const Entity& entity, const Field& field,
                                    const std::string& role);

// Returns the error message for a write that assigns masked text to the field
// `name`.
std::string DescribeMaskedTextWrite(absl::string_view name);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_WRITE_PROTECTION_H_
