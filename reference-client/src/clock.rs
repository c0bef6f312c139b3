//! Wall-clock time, in the form that is stored.

use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.map_or(0, |elapsed| elapsed.as_millis() as u64)
}

/// The RFC 3339 form of a time, if it is within the calendar.
pub fn format(ms: u64) -> Option<String> {
    let at = time::OffsetDateTime::from_unix_timestamp((ms / 1000) as i64).ok()?;
    let (hour, minute, second) = at.to_hms();
    Some(format!("{}T{hour:02}:{minute:02}:{second:02}Z", at.date()))
}
