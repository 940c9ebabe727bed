#include "policy-service/tools/sql/write_list.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "policy-service/model/entity.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"

namespace postern::policy {
namespace {

std::vector<std::string> ListUpdatedColumns(const WriteUse& write) {
  std::vector<std::string> columns;
  const auto add_targets = [&](tree::Value targets) {
    for (const tree::Element target : tree::GetElements(targets))
      columns.push_back(tree::GetString(target["ResTarget"]["name"]));
  };
  add_targets(write.node["targetList"]);
  add_targets(write.node["onConflictClause"]["targetList"]);
  for (const tree::Element branch :
       tree::GetElements(write.node["mergeWhenClauses"])) {
    if (tree::GetStringView(branch["MergeWhenClause"]["commandType"]) ==
        "CMD_UPDATE")
      add_targets(branch["MergeWhenClause"]["targetList"]);
  }
  return columns;
}

}  // namespace

void RecordWrites(const ResolvedStatement& resolved,
                  const executor::v1::Plan& plan, WriteText text,
                  std::vector<TableWrite>& writes) {
  const auto& statements = plan.statements();
  int index = statements.size() - 1;
  while (statements[index].purpose() !=
         executor::v1::STATEMENT_PURPOSE_UNSPECIFIED)
    --index;
  const auto shared_text = std::make_shared<const WriteText>(std::move(text));
  for (const WriteUse& write : resolved.writes) {
    for (const Action action : write.target->actions) {
      if (action == Action::kRead) continue;
      writes.push_back({index, write.target->entity, action, shared_text,
                        action == Action::kUpdate
                            ? ListUpdatedColumns(write)
                            : std::vector<std::string>()});
    }
  }
}

}  // namespace postern::policy
