//! Finds uv, and runs it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::build_once;
use crate::project::Project;

/// `--excludes` is not in older versions.
const REQUIREMENT: &str = "uv>=0.9.8";

/// Spawns nothing, so it may be called on every start.
pub fn find(project: &Project) -> Option<PathBuf> {
    let named = project.variable("LEEWARD_UV").map(PathBuf::from);
    let installed = Some(project.cache.join("uv/bin/uv")).filter(|path| path.is_file());
    let beside_us = env::current_exe().ok().and_then(|path| path.parent().map(Path::to_owned));
    // A shim is slow, and fails in a project whose `.python-version` names a Python that has no uv.
    let folders =
        beside_us.into_iter().chain(search_path(project)).filter(|folder| !folder.ends_with("shims"));
    named.or(installed).or_else(|| folders.map(|folder| folder.join("uv")).find(|path| path.is_file()))
}

/// A command of uv's, which is installed first if there is none that is new enough.
pub fn command(project: &Project) -> Result<impl Fn(&[&str]) -> Command> {
    let suits = |uv: &PathBuf| {
        let help = Command::new(uv).args(["pip", "install", "--help"]).output();
        help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--excludes"))
    };
    let uv = find(project).filter(suits).map_or_else(|| install(project), Ok)?;
    let path = env::join_paths(search_path(project))?;
    Ok(move |arguments: &[&str]| {
        let mut command = Command::new(&uv);
        command.args(arguments).current_dir(&project.root).env_clear().envs(project.task_variables());
        command.env("PATH", &path).env_remove("PYTHONPATH");
        for (ours, pips) in [("UV_INDEX_URL", "PIP_INDEX_URL"), ("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")]
        {
            command.envs(project.variable(ours).or(project.variable(pips)).map(|url| (ours, url)));
        }
        command
    })
}

fn install(project: &Project) -> Result<PathBuf> {
    let folder = project.cache.join("uv");
    let uv = folder.join("bin/uv");
    build_once(&folder, &uv, || {
        eprintln!("Installing uv, which manages Python environments");
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-user", REQUIREMENT, "--target"]).arg(&folder);
        run(pip.current_dir(&project.cache))
            .context("Python DAGs need uv, or a python3 with pip, on the PATH")
    })?;
    Ok(uv)
}

/// The PATH, then pyenv's Pythons, whose shims answer only for the version in use.
fn search_path(project: &Project) -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(project.variable("PATH").unwrap_or_default()).collect();
    let versions = folders
        .iter()
        .filter(|folder| folder.ends_with("shims"))
        .map(|shims| shims.with_file_name("versions"));
    let installed = versions.flat_map(fs::read_dir).flatten().flatten();
    let mut hidden: Vec<_> = installed.map(|version| version.path().join("bin")).collect();
    hidden.sort();
    folders.extend(hidden);
    folders
}

/// Shows progress on stderr. An error carries the program's last words.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot start {program}"))?;
    let mut said = Vec::new();
    for line in BufReader::new(child.stderr.take().context("no pipe")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if !line.starts_with(" + ") {
            eprintln!("  {line}");
            said.push(line);
        }
    }
    ensure!(child.wait()?.success(), "{}", said[said.len().saturating_sub(30)..].join("\n"));
    Ok(())
}
