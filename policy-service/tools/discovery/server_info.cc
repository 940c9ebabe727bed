#include "policy-service/tools/discovery/server_info.h"

#include <sys/utsname.h>

#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/version.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "common/results/tool_results.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/providers.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

std::string GetPlatformName() {
  utsname system{};
  uname(&system);
  return absl::StrCat(absl::AsciiStrToLower(system.sysname), "/",
                      system.machine);
}

// Returns the time zone of the sessions, by provider if they differ.
std::string DescribeTimeZones(const ToolCall& call) {
  std::string zones = FindCommonTimeZone(call.policy());
  if (!zones.empty()) return zones;
  for (const absl::string_view provider : ListVisibleProviders(call)) {
    absl::StrAppend(&zones, zones.empty() ? "" : ", ", provider, ": ",
                    MakeRoleContext(call, std::string(provider))
                        .catalog.catalog()
                        .session()
                        .time_zone());
  }
  return zones;
}

}  // namespace

std::string FindCommonTimeZone(const CompiledPolicy& policy) {
  std::set<std::string> zones;
  for (const auto& [provider, catalog] : policy.catalogs())
    zones.insert(catalog.catalog().session().time_zone());
  return zones.size() == 1 ? *zones.begin() : "";
}

PlannedCall DescribeServer(const ToolCall& call) {
  const bool is_read_only = call.mode() == config::Mode::kReadOnly;
  const OrderedJson server_info = {
      {"mode", std::string(config::GetModeName(call.mode()))},
      {"platform", GetPlatformName()},
      {"role", call.role()},
      {"sql_backend", "postgres"},
      {"time_zone", DescribeTimeZones(call)},
      {"transport", call.request().transport()},
      {"version", kVersion},
      {"is_read_only", is_read_only}};
  return MakeRecordsResult(server_info, "Server Info",
                           OrderedJson::array({server_info}),
                           call.IsJsonFormat());
}

}  // namespace postern::policy
