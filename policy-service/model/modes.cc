#include "policy-service/model/modes.h"

namespace postern::policy {
namespace {

constexpr v1::Verdict kAllow = v1::VERDICT_ALLOW;
constexpr v1::Verdict kRequireApproval = v1::VERDICT_REQUIRE_APPROVAL;
constexpr v1::Verdict kRefuse = v1::VERDICT_REFUSE;

struct QueryClassInfo {
  const char* name;
  int rank;
  v1::Verdict verdict_by_mode[4];  // read_only, safe, delete_safe, full_access.
};

constexpr QueryClassInfo kQueryClassInfos[] = {
    {"select", 0, {kAllow, kAllow, kAllow, kAllow}},
    {"mutation_create", 1, {kRefuse, kRequireApproval, kAllow, kAllow}},
    {"mutation_delete",
     2,
     {kRefuse, kRequireApproval, kRequireApproval, kAllow}},
    {"lifecycle", 2, {kRefuse, kRequireApproval, kRequireApproval, kAllow}},
    {"unknown", 3, {kRefuse, kRefuse, kRefuse, kRefuse}},
};

const QueryClassInfo& GetQueryClassInfo(QueryClass query_class) {
  return kQueryClassInfos[static_cast<size_t>(query_class)];
}

}  // namespace

absl::string_view GetQueryClassName(QueryClass query_class) {
  return GetQueryClassInfo(query_class).name;
}

QueryClass GetMorePrivilegedClass(QueryClass first, QueryClass second) {
  return GetQueryClassInfo(second).rank > GetQueryClassInfo(first).rank ? second
                                                                        : first;
}

v1::Verdict GetVerdict(config::Mode mode, QueryClass query_class) {
  return GetQueryClassInfo(query_class)
      .verdict_by_mode[static_cast<size_t>(mode)];
}

}  // namespace postern::policy
