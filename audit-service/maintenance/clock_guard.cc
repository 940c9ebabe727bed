#include "audit-service/maintenance/clock_guard.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/record/entry.h"
#include "audit-service/search/terms.h"
#include "audit-service/store/store.h"
#include "common/base/status_macros.h"
#include "common/json/json.h"
#include "common/json/json_text.h"

namespace postern::audit {
namespace {

constexpr char kStateName[] = "clock";
// Server downtime is indistinguishable from a forward clock jump.
constexpr absl::Duration kMinJump = absl::Hours(7 * 24);
constexpr absl::Duration kMaxPlausibleStep = absl::Hours(30 * 24);

struct ClockState {
  absl::Time last_reading;
  // The last uncorrected jump, in either direction.
  std::optional<ClockJump> jump;

  bool is_ahead() const { return jump.has_value() && jump->to > jump->from; }
};

std::string FormatState(const ClockState& state) {
  JsonObjectWriter json;
  json.AddNumber("last_reading", absl::ToUnixSeconds(state.last_reading));
  if (state.jump.has_value())
    json.AddNumber("jump_from", absl::ToUnixSeconds(state.jump->from))
        .AddNumber("jump_to", absl::ToUnixSeconds(state.jump->to));
  return json.Finish();
}

ClockState ParseState(const std::string& content) {
  const Json json = ParseJson(content).value_or(Json());
  const auto get_time = [&](const char* key) {
    const Json& seconds = GetMemberOrNull(json, key);
    return absl::FromUnixSeconds(
        seconds.is_number_integer() ? seconds.get<int64_t>() : 0);
  };
  ClockState state{get_time("last_reading")};
  if (json.contains("jump_to"))
    state.jump = {get_time("jump_from"), get_time("jump_to")};
  return state;
}

// Updates `state` with the clock reading `now`. Returns true on a new jump.
bool AddReading(absl::Time now, absl::Duration retention, ClockState& state) {
  const absl::Duration max_step =
      std::clamp(retention / 2, kMinJump, kMaxPlausibleStep);
  const absl::Time previous_reading = std::exchange(state.last_reading, now);
  if (absl::AbsDuration(now - previous_reading) <= max_step) {
    // Once `retention` has elapsed, all records before the jump have expired
    // regardless of the true time.
    if (state.jump.has_value() && retention > absl::ZeroDuration() &&
        now - state.jump->to >= retention)
      state.jump.reset();
    return false;
  }
  if (state.jump.has_value() &&
      absl::AbsDuration((now - state.jump->from) -
                        (previous_reading - state.jump->to)) <= max_step) {
    state.jump.reset();
    return false;
  }
  state.jump = {state.is_ahead() ? state.jump->from : previous_reading, now};
  return true;
}

absl::StatusOr<absl::Time> GetNewestRecordTime(Store& store,
                                               absl::Time fallback) {
  ASSIGN_OR_RETURN(const Store::Extent extent, store.GetExtent());
  absl::Time time = fallback;
  RETURN_IF_ERROR(
      store.Read(extent.last_seq, extent.last_seq,
                 [&](const Store::StoredRecord& stored_record) {
                   time = absl::FromUnixSeconds(
                       ExtractTerms(stored_record.entry).unix_seconds);
                   return false;
                 }));
  return time;
}

std::string DescribeJump(const ClockJump& jump) {
  const auto format_time = [](absl::Time time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
  };
  return JsonObjectWriter()
      .AddString("from", format_time(jump.from))
      .AddString("to", format_time(jump.to))
      .Finish();
}

}  // namespace

absl::StatusOr<std::optional<ClockJump>> CheckClock(Store& store,
                                                    absl::Duration retention,
                                                    absl::Time now) {
  ClockState state;
  ASSIGN_OR_RETURN(state.last_reading, GetNewestRecordTime(store, now));
  RETURN_IF_ERROR(
      store.UpdateState(kStateName, [&](const std::string& stored_state) {
        if (!stored_state.empty()) state = ParseState(stored_state);
        const bool has_jumped = AddReading(now, retention, state);
        Store::StateUpdate update{FormatState(state)};
        if (has_jumped && state.is_ahead() && retention > absl::ZeroDuration())
          update.audit_record =
              MakeReviewRecord("postern", "audit_retention_suspended",
                               DescribeJump(*state.jump), now);
        return update;
      }));
  return state.is_ahead() ? state.jump : std::nullopt;
}

absl::Status ConfirmClock(Store& store, const std::string& principal,
                          absl::Time now) {
  return store.UpdateState(kStateName, [&](const std::string& /*stored*/) {
    return Store::StateUpdate{
        FormatState({now}),
        MakeReviewRecord(principal, "audit_retention_resumed", "{}", now)};
  });
}

}  // namespace postern::audit
