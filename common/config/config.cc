#include "common/config/config.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace postern::config {
namespace {

const Role* FindEffectiveRole(const Config& config, const std::string& role) {
  const Role* declared_role = config.FindRole(role);
  return declared_role != nullptr || role == kAnonymousRole
             ? declared_role
             : config.FindRole(kAuthenticatedRole);
}

}  // namespace

absl::Span<const absl::string_view> GetModeNames() {
  static constexpr absl::string_view kNames[] = {"read_only", "safe",
                                                 "delete_safe", "full_access"};
  return kNames;
}

absl::string_view GetModeName(Mode mode) {
  return GetModeNames()[static_cast<size_t>(mode)];
}

absl::Span<const absl::string_view> GetApprovalNames() {
  static constexpr absl::string_view kNames[] = {"client", "console",
                                                 "second-person"};
  return kNames;
}

absl::string_view GetApprovalName(Approval approval) {
  return GetApprovalNames()[static_cast<size_t>(approval)];
}

absl::Span<const absl::string_view> GetActionNames() {
  static constexpr absl::string_view kNames[] = {"create", "read", "update",
                                                 "delete", "execute"};
  return kNames;
}

absl::string_view GetActionName(Action action) {
  return GetActionNames()[static_cast<size_t>(action)];
}

absl::Span<const absl::string_view> GetMaskNames() {
  static constexpr absl::string_view kNames[] = {"email", "last4", "redact"};
  return kNames;
}

bool Config::IsToolEnabled(ToolId tool) const {
  if (!mcp_enabled) return false;
  if (GetToolFamily(tool) == ToolFamily::kSql) {
    return enabled_sql_tools.contains(tool);
  }
  return typed_tools_enabled && !disabled_typed_tools.contains(tool) &&
         (tool != ToolId::kAggregateRecords ||
          IsToolEnabled(ToolId::kReadRecords));
}

bool Config::HasAnonymousGrant() const {
  const auto has_anonymous_grant = [](const Entity& entity) {
    const auto it = entity.permissions.find(kAnonymousRole);
    return it != entity.permissions.end() && !it->second.empty() &&
           (entity.enabled || !entity.custom_tool.empty());
  };
  return std::ranges::any_of(entities, has_anonymous_grant) ||
         std::ranges::any_of(entity_patterns, has_anonymous_grant,
                             &EntityPattern::prototype);
}

const Role* Config::FindRole(const std::string& role) const {
  const auto it = std::ranges::find(roles, role, &Role::name);
  return it == roles.end() ? nullptr : &*it;
}

Mode Config::GetRoleMode(const std::string& role) const {
  const Role* role_config = FindEffectiveRole(*this, role);
  if (mode == Mode::kReadOnly || role_config == nullptr) return mode;
  return role_config->mode.value_or(mode);
}

Approval Config::GetRoleApproval(const std::string& role) const {
  const Role* role_config = FindEffectiveRole(*this, role);
  return role_config == nullptr ? approval
                                : role_config->approval.value_or(approval);
}

bool Config::RequiresConsoleApproval() const {
  return approval != Approval::kClient ||
         std::ranges::any_of(roles, [](const Role& role) {
           return role.approval.value_or(Approval::kClient) !=
                  Approval::kClient;
         });
}

const Limits& Config::GetRoleLimits(const std::string& role) const {
  const Role* role_config = FindEffectiveRole(*this, role);
  return role_config == nullptr ? limits : role_config->limits;
}

const Role* Config::FindDatabaseIdentity(const std::string& role) const {
  const Role* role_config = FindRole(role);
  if (role_config != nullptr &&
      (!role_config->database_role.empty() || !role_config->settings.empty())) {
    return role_config;
  }
  if (role == kAnonymousRole) return nullptr;
  return FindDatabaseIdentity(role == kAuthenticatedRole ? kAnonymousRole
                                                         : kAuthenticatedRole);
}

}  // namespace postern::config
