#ifndef POSTERN_COMMON_AUTH_SEAL_LABEL_H_
#define POSTERN_COMMON_AUTH_SEAL_LABEL_H_

#include "absl/strings/string_view.h"

namespace postern {

// Identifies the kind of a sealed token, so that no token opens as another
// kind. Clients and the audit log hold tokens across upgrades: never change a
// value.
struct SealLabel {
  absl::string_view value;
};

inline constexpr SealLabel kApprovalLabel{"postern.edge.v1.Approval"};
inline constexpr SealLabel kSessionLabel{"postern.edge.v1.Session"};
inline constexpr SealLabel kCursorLabel{"postern.policy.v1.Cursor"};
inline constexpr SealLabel kApprovedEffectLabel{
    "postern.policy.v1.ApprovedEffect"};
inline constexpr SealLabel kConsoleLinkLabel{"postern.audit.v1.ConsoleLink"};
inline constexpr SealLabel kConsoleSessionLabel{
    "postern.audit.v1.ConsoleSession"};
inline constexpr SealLabel kConsoleLoginLabel{"postern.audit.v1.ConsoleSignIn"};

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_SEAL_LABEL_H_
