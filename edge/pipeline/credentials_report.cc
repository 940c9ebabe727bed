#include "edge/pipeline/credentials_report.h"

#include <string>
#include <utility>

#include "common/json/json.h"
#include "common/results/tool_results.h"

namespace postern::edge {

executor::v1::Result RenderCredentialsReport(
    const policy::v1::CredentialsReload& reload,
    const executor::v1::ReloadCredentialsResponse& response) {
  OrderedJson report = {{"env_file_sourced", reload.has_env_file()}};
  if (reload.has_env_file()) {
    report["env_file"] = ".env";
    OrderedJson& variables = report["sourced_vars"] = OrderedJson::array();
    for (const std::string& name : reload.env_file_variables())
      variables.push_back(name);
  }
  OrderedJson& rows = report["providers"] = OrderedJson::array();
  for (int i = 0; i < reload.request().providers_size(); ++i) {
    const std::string& provider = reload.request().providers(i);
    OrderedJson row = {{"provider", provider},
                       {"sourced_from", reload.sources(i)},
                       {"status", "not_checked"},
                       {"detail", ""}};
    if (const auto entry = response.failures().find(provider);
        entry != response.failures().end()) {
      const bool is_connected = entry->second.ByteSizeLong() == 0;
      row["status"] = is_connected ? "ok" : "unresolved";
      row["detail"] = is_connected ? "Connected." : entry->second.message();
    }
    rows.push_back(std::move(row));
  }
  return MakeTableResult(report, rows, reload.text_as_json());
}

}  // namespace postern::edge
