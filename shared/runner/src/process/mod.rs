//! Python processes. One interpreter is started, and every other process is a fork:
//!
//! ```text
//! interpreter            our package, and whatever the project uses of the standard library
//! └─ warm libraries      one for each set of installed packages that some file imports
//!    └─ run's parent     has executed a DAG file, for one run
//!       └─ turn          runs one turn of one task
//! ```

mod calls;
mod child;
mod conversation;
mod forker;
mod protocol;
mod warm;

pub use child::Child;
pub use conversation::{Conversation, Death, Ending};
pub use forker::Incubator;
pub use protocol::{Command, Loaded, Message, Module, Stamp};
pub use warm::{Libraries, Warm};
