//! Why a template gave no text.

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Jinja2 would refuse it too, or it is past a limit.
    #[error("{0}")]
    Wrong(String),
    /// Whatever is not known to give Jinja2's answer ends here, so that nothing is rendered differently.
    #[error("{0} needs Python's Jinja2")]
    NeedsPython(String),
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Wrong(format!("{error:#}"))
    }
}

macro_rules! wrong {
    ($($message:tt)*) => { return Err($crate::template::Fault::Wrong(format!($($message)*))) };
}

macro_rules! needs_python {
    ($($feature:tt)*) => { return Err($crate::template::Fault::NeedsPython(format!($($feature)*))) };
}

pub(super) use {needs_python, wrong};
