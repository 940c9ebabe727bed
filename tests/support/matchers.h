#ifndef POSTERN_TESTS_SUPPORT_MATCHERS_H_
#define POSTERN_TESTS_SUPPORT_MATCHERS_H_

#include "absl/strings/match.h"
#include "common/json/json.h"
#include "gmock/gmock.h"

namespace postern::test {

using ::testing::HasSubstr;
using ::testing::Not;

using ::testing::AllOf;

MATCHER(Succeeds, "") { return arg.ok(); }

MATCHER(RequestsApproval, "") { return arg.is_approval_prompt(); }

MATCHER_P(FailsWith, text, "") {
  return !arg.ok() && !arg.is_approval_prompt() &&
         absl::StrContains(arg.text(), text);
}

// Matches a typed tool's error whose type is `type` and whose message contains
// `text`.
MATCHER_P2(FailsAs, type, text, "") {
  return arg.error_type() == type &&
         absl::StrContains(arg.data()["error"].value("message", ""), text);
}

// Matches a JSON object that has every member of the JSON text `expected`. A
// null in `expected` matches an absent member.
MATCHER_P(HasMembers, expected, "") {
  const Json members = Json::parse(expected);
  for (const auto& member : members.items()) {
    if (GetMemberOrNull(arg, member.key()) != member.value()) {
      *result_listener << member.key() << " differs in " << arg.dump();
      return false;
    }
  }
  return true;
}

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_MATCHERS_H_
