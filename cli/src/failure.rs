//! Errors that decide the exit status, or come with a hint.

use std::process::ExitCode;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    hint: Option<String>,
    is_wrong_call: bool,
}

impl Failure {
    /// Like any other error, it gives the status 1.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, is_wrong_call: false }
    }

    /// The command asked for something that cannot be, and changed nothing. It gives the status 2.
    pub fn wrong_call(message: impl Into<String>) -> Self {
        Self { is_wrong_call: true, ..Self::new(message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    let failure = error.downcast_ref::<Failure>();
    crate::output::tell(format!("error: {error:#}"));
    if let Some(hint) = failure.and_then(|failure| failure.hint.as_ref()) {
        crate::output::tell(format!("hint: {hint}"));
    }
    let was_refused =
        error.downcast_ref().is_some_and(|error| !matches!(error, leeward_engine::Error::Machinery(_)));
    ExitCode::from(if was_refused || failure.is_some_and(|failure| failure.is_wrong_call) { 2 } else { 1 })
}
