//! The mark of each state. Each has a shape of its own, so that colour is never the only sign.

use leeward_core::state::TaskState;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use strum::IntoEnumIterator;

/// The colour, which must show on both themes, and the stroke on a 16 by 16 square.
fn look(state: TaskState) -> (&'static str, &'static str) {
    match state {
        TaskState::None => ("#8b9aa1", "M8 8h.01"),
        TaskState::Scheduled => ("#a08757", "M8 4.5V8l2.3 1.6"),
        TaskState::Queued => ("#74868f", "M4.5 8h.01M8 8h.01M11.5 8h.01"),
        TaskState::Running => ("#2b7bea", "M6.2 5v6L11 8z"),
        TaskState::UpForRetry => ("#c98500", "M11.3 9.2A3.5 3.5 0 1 1 10.8 5.9M11.5 4v2.5H9"),
        TaskState::UpForReschedule => ("#14a0a8", "M5.5 4.5h5l-5 7h5z"),
        TaskState::Deferred => ("#9466e0", "M6.2 5v6M9.8 5v6"),
        TaskState::Success => ("#1e9e62", "M4.7 8.3l2.3 2.3 4.3-5"),
        TaskState::Failed => ("#dc3b43", "M5.3 5.3l5.4 5.4M10.7 5.3l-5.4 5.4"),
        TaskState::UpstreamFailed => ("#e8702a", "M8 4.5v4M8 11.4v.01"),
        TaskState::Skipped => ("#b877a4", "M5 8h6"),
    }
}

/// Only the states that call for a look are solid, which keeps a healthy grid quiet.
fn drawing(state: TaskState) -> String {
    let (tone, stroke) = look(state);
    let (opacity, ink) = match state {
        TaskState::Failed | TaskState::Running => (1.0, "#fff"),
        TaskState::None => (0.12, tone),
        _ => (0.2, tone),
    };
    format!(
        "<rect width='16' height='16' rx='4.5' fill='{tone}' fill-opacity='{opacity}'/>\
         <path d='{stroke}' fill='none' stroke='{ink}' stroke-width='1.7' stroke-linecap='round' \
         stroke-linejoin='round'/>"
    )
}

/// A class for each state.
pub fn styles() -> String {
    const RESERVED: &AsciiSet = &CONTROLS.add(b'#');
    let rule = |state| {
        let image =
            format!("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'>{}</svg>", drawing(state));
        let (tone, image) = (look(state).0, utf8_percent_encode(&image, RESERVED));
        format!(".{state} {{ --tone: {tone}; --glyph: url(\"data:image/svg+xml,{image}\"); }}\n")
    };
    TaskState::iter().map(rule).collect()
}

/// For drawings to `<use>`.
pub fn definitions() -> String {
    TaskState::iter().map(|state| format!("<g id='glyph-{state}'>{}</g>", drawing(state))).collect()
}
