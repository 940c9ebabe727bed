#ifndef POSTERN_EDGE_CALL_STATE_MACHINE_H_
#define POSTERN_EDGE_CALL_STATE_MACHINE_H_

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/telemetry/log.h"

namespace postern::edge {

template <typename State>
struct Transition {
  State from;
  State to;

  bool operator==(const Transition&) const = default;
};

// Sets `state` to `next_state`. Aborts the process if `legal_transitions` lacks
// that transition: continuing could run a write that is not approved or not
// audited. `type_name` identifies State in the log message.
template <typename State>
void ApplyTransition(absl::string_view type_name,
                     absl::Span<const Transition<State>> legal_transitions,
                     State next_state, State& state) {
  if (std::ranges::find(legal_transitions,
                        Transition<State>{state, next_state}) ==
      legal_transitions.end()) {
    LogError(absl::StrCat("Illegal transition of ", type_name, " from ",
                          static_cast<int>(state), " to ",
                          static_cast<int>(next_state), "."));
    std::abort();
  }
  state = next_state;
}

}  // namespace postern::edge

#endif  // POSTERN_EDGE_CALL_STATE_MACHINE_H_
