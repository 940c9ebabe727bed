#include "policy-service/model/write_protection.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"

namespace postern::policy {

WriteProtection GetWriteProtection(const Entity& entity, const Field& field,
                                   const std::string& role, Action action,
                                   const config::Config& config) {
  const Field& stored_field = entity.fields[field.index];
  const bool is_generated = stored_field.column->is_generated();
  if (is_generated && stored_field.column->is_computed())
    return WriteProtection::kComputed;
  const Access& access = *entity.FindAccess(role, action);
  const bool is_named =
      std::ranges::count(access.named_fields, &stored_field) > 0;
  // An "include" list without "*" often names the key only so that the role can
  // read it.
  if (config.exposes_whole_database || (is_named && access.includes_all))
    return WriteProtection::kNone;
  if (action == Action::kUpdate &&
      std::ranges::count(entity.key, &stored_field) > 0)
    return WriteProtection::kKey;
  if (!is_named && GetMask(entity, field, role).has_value())
    return WriteProtection::kMasked;
  return is_generated ? WriteProtection::kSequence : WriteProtection::kNone;
}

std::string DescribeWriteProtection(WriteProtection protection,
                                    absl::string_view name, Action action) {
  const char* cause = protection == WriteProtection::kKey
                          ? " is part of the key, which cannot change"
                      : protection == WriteProtection::kMasked
                          ? " is masked, and so read-only"
                          : " is read-only: the database sets it";
  return absl::StrCat(
      Quote(name), cause, ". Leave it out of the values to set.",
      protection == WriteProtection::kComputed
          ? ""
          : absl::StrCat(" An operator can allow it by naming "
                         "the column beside \"*\" in "
                         "\"fields.include\" of the ",
                         config::GetActionName(action), " action."));
}

std::optional<config::Mask> GetMask(const Entity& entity, const Field& field,
                                    const std::string& role) {
  const Access* read_access = entity.FindAccess(role, Action::kRead);
  const Field* visible_field =
      read_access == nullptr ? nullptr : read_access->FindEffectiveField(field);
  return visible_field != nullptr && visible_field->mask.has_value()
             ? visible_field->mask
             : field.mask;
}

std::string DescribeMaskedTextWrite(absl::string_view name) {
  return absl::StrCat(Quote(name),
                      " is masked, and a write cannot use its masked text as "
                      "the value. Give the real value, or leave it out.");
}

}  // namespace postern::policy
