//! The engine on this machine: as a server, for one brief command, or for a rehearsal.

mod brief;
mod door;
mod echo;
mod node;
mod rehearsal;
mod secrets;
mod signals;
mod standalone;
mod watch;

use std::sync::{Arc, LazyLock};

use leeward_aws::cloud::SdkCloud;
use leeward_runner::{Code, Options, Project, Runtime};
use leeward_web::User;

pub use self::brief::Brief;
use self::node::Node;
pub use self::rehearsal::{Rehearsal, RunResult};
pub use self::signals::Interrupts;
pub use self::standalone::Standalone;

/// The route by which a command has the local server load the files now.
pub const RELOAD: &str = "reloadDagFiles";

pub fn runtime(project: Project, code: Code) -> Arc<Runtime> {
    Runtime::new(project, Options { code, python: None, cloud: Some(Arc::new(SdkCloud::default())) })
}

/// Whoever can read the home is its administrator, and goes by their name on this machine.
fn local_user() -> User {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let account = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
        account.map_or_else(|| "local".to_owned(), |account| account.name)
    });
    User::local(NAME.as_str())
}

/// Where links in alerts point. `served` is the address of this process's server, if it is one.
fn base_url(project: &Project, served: Option<&str>) -> String {
    let configured = project.config("api", "base_url").or(project.config("webserver", "base_url"));
    configured.or(served).unwrap_or("http://127.0.0.1:8080").trim_end_matches('/').to_owned()
}
