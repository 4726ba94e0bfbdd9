//! `leeward init`.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::failure::Failure;
use crate::output::Reply;

const FILES: [(&str, &str); 3] = [
    ("dags/hello.py", include_str!("hello.py")),
    (
        "leeward.toml",
        "# Whose behaviour a DAG file gets if it is valid in both Airflow 2 and 3.\nairflow = 3\n",
    ),
    (".gitignore", ".leeward/\n.env\n__pycache__/\n"),
];

/// A file that exists is left as it is.
pub fn run(folder: &Path) -> Result<Reply> {
    if fs::read_dir(folder.join("dags")).is_ok_and(|mut entries| entries.next().is_some()) {
        let failure =
            Failure::wrong_call(format!("{} already has DAGs, so it is a project", folder.display()));
        return Err(failure.hint("`leeward check` says whether they will run").into());
    }
    fs::create_dir_all(folder.join("dags")).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut made = Vec::new();
    for (name, content) in FILES {
        match fs::File::create_new(folder.join(name)).and_then(|mut file| file.write_all(content.as_bytes()))
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => made.push(result.map(|()| name).with_context(|| format!("cannot write {name}"))?),
        }
    }
    let text = format!(
        "Made {} in {}. There, try:\n\n    leeward dags test hello\n    leeward standalone",
        made.join(", "),
        folder.display()
    );
    Ok(Reply::text(&json!({"project": folder, "files": made}), text))
}
