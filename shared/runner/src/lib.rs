//! Loads a project's DAG files and runs turns of its tasks, natively or in Python processes.

mod code;
pub mod environment;
mod load;
mod masks;
mod process;
mod project;
mod runtime;
mod secrets;
mod turn;

pub use code::Code;
pub use environment::Interpreter;
pub use load::{Changes, Footprint, Loader, SettingsStamps};
pub use project::{Preinstalled, Project, Settings, Variables, read_dotenv};
pub use runtime::{Options, Runtime};
pub use secrets::SecretName;

fn cores() -> usize {
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
