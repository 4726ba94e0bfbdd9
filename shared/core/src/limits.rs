//! The limits that users are promised. Past one, the answer is a quick refusal that names it.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const TASKS_IN_DAG: usize = 20_000;
pub const MAP_LENGTH: usize = 100_000;
pub const RUNS_IN_BACKFILL: usize = 100_000;
/// In characters, for the id of a DAG, task, run or pool, and for the key of an XCom or Variable.
pub const ID_LENGTH: usize = 250;
pub const XCOM_BYTES: usize = 64 * MIB;
pub const CONF_BYTES: usize = 256 * KIB;
/// A request's body, or a YAML file.
pub const DOCUMENT_BYTES: usize = 4 * MIB;
pub const DOCUMENT_DEPTH: usize = 64;
pub const RENDERED_BYTES: usize = 16 * MIB;
pub const LOG_BYTES: usize = 100 * MIB;
pub const RUN_FILES_BYTES: usize = 512 * MIB;
