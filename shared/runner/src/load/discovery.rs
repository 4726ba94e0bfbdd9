//! Finds the files that may hold DAGs.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use leeward_core::model::Flavor;
use regex::{Regex, RegexSet};

use super::is_yaml;
use crate::project::{Project, read_text};

const IGNORE_FILE: &str = ".airflowignore";

/// By path from the project's root. A folder or an ignore file that cannot be read is there with the reason.
pub type Found = BTreeMap<String, Option<String>>;

pub fn find(project: &Project) -> Found {
    let mut found = Found::new();
    let name = |path: &Path| project.relative(path).to_string_lossy().into_owned();
    let mut seen = HashSet::new();
    let mut folders = VecDeque::from([(project.dags_folder.clone(), Vec::new())]);
    while let Some((folder, mut rules)) = folders.pop_front() {
        // Links may lead to one folder twice, or round in a circle.
        if !fs::metadata(&folder).is_ok_and(|folder| seen.insert((folder.dev(), folder.ino()))) {
            continue;
        }
        let listed =
            Rules::of(&folder, project).map_err(|error| (folder.join(IGNORE_FILE), error)).and_then(|own| {
                rules.extend(own.map(Arc::new));
                entries(&folder).map_err(|error| (folder.clone(), error.into()))
            });
        let entries = listed.unwrap_or_else(|(path, error)| {
            found.insert(name(&path), Some(format!("{error:#}")));
            Vec::new()
        });
        for (path, is_link, is_folder) in entries {
            let verdict =
                rules.iter().rev().find_map(|rules: &Arc<Rules>| rules.ignores(&path, is_folder, project));
            if verdict == Some(true) || project.excludes(&path, is_folder) {
                continue;
            }
            if !is_folder {
                found.insert(name(&path), None);
            } else if path == project.home || path.join("pyvenv.cfg").exists() {
                continue;
            } else if is_link {
                // Links come last, so that a folder goes by its real name.
                folders.push_back((path, rules.clone()));
            } else {
                folders.push_front((path, rules.clone()));
            }
        }
    }
    found
}

/// Folders and candidate files, each with whether it is a link and whether it is a folder.
fn entries(folder: &Path) -> std::io::Result<Vec<(PathBuf, bool, bool)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind, name) = (entry.path(), entry.file_type()?, entry.file_name());
        let name = name.to_string_lossy();
        // Editors, notebooks and macOS leave hidden copies of files.
        if name.starts_with('.') || name == "__pycache__" {
            continue;
        }
        let (is_folder, is_file) =
            if kind.is_symlink() { (path.is_dir(), path.is_file()) } else { (kind.is_dir(), kind.is_file()) };
        if is_folder || is_file && (name.ends_with(".py") || name.ends_with(".zip") || is_yaml(&name)) {
            entries.push((path, kind.is_symlink(), is_folder));
        }
    }
    entries.sort();
    Ok(entries)
}

/// Whether a Python file is worth importing, by Airflow's test.
pub fn mentions_dags(content: &[u8], project: &Project) -> bool {
    let safe_mode = project.config("core", "dag_discovery_safe_mode").map(str::to_lowercase);
    // Without its zero bytes a UTF-16 file is seen to be a DAG file, and so gets an error that says why not.
    let content: Vec<_> = content.iter().filter(|byte| **byte != 0).map(u8::to_ascii_lowercase).collect();
    let has = |word: &str| memchr::memmem::find(&content, word.as_bytes()).is_some();
    matches!(safe_mode.as_deref(), Some("false" | "f" | "0"))
        || has("airflow") && (has("dag") || has("asset"))
}

/// One `.airflowignore`.
enum Rules {
    Globs(Gitignore),
    Expressions(RegexSet),
}

impl Rules {
    fn of(folder: &Path, project: &Project) -> anyhow::Result<Option<Self>> {
        let Some(text) = read_text(&folder.join(IGNORE_FILE))? else { return Ok(None) };
        let uncommented = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        let lines: Vec<_> = uncommented.filter(|line| !line.is_empty()).collect();
        let expressions = || RegexSet::new(&lines).map(Self::Expressions);
        let only_an_expression =
            |line: &&str| line.contains(['^', '$', '|', '\\']) || line.len() > 2 && line.contains(".*");
        match project.config("core", "dag_ignore_file_syntax") {
            Some("regexp") => {
                // As in Airflow, a line that is not an expression matches nothing.
                let valid = lines.iter().filter(|line| Regex::new(line).is_ok());
                return Ok(Some(Self::Expressions(RegexSet::new(valid)?)));
            }
            // Expressions are Airflow 2's default, and globs are Airflow 3's.
            None if project.airflow == Some(Flavor::V2) || lines.iter().any(only_an_expression) => {
                if let Ok(rules) = expressions() {
                    return Ok(Some(rules));
                }
            }
            _ => {}
        }
        let mut globs = GitignoreBuilder::new(folder);
        for line in &lines {
            globs.add_line(None, line)?;
        }
        Ok(Some(Self::Globs(globs.build()?)))
    }

    /// `None` if these rules do not say.
    fn ignores(&self, path: &Path, is_folder: bool, project: &Project) -> Option<bool> {
        match self {
            Self::Globs(globs) => match globs.matched(path, is_folder) {
                Match::None => None,
                verdict => Some(verdict.is_ignore()),
            },
            Self::Expressions(set) => {
                set.is_match(&path.strip_prefix(&project.dags_folder).ok()?.to_string_lossy()).then_some(true)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(ignore: &str, airflow: &str) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        let dags = root.path().join("dags");
        fs::create_dir_all(dags.join("old")).unwrap();
        for name in ["latest.py", "test_a.py", "old/b.yml", ".#lock.py", "notes.txt"] {
            fs::write(dags.join(name), "").unwrap();
        }
        fs::write(dags.join(IGNORE_FILE), ignore).unwrap();
        std::os::unix::fs::symlink(&dags, dags.join("circle")).unwrap();
        let project = Project::open_with(&root, [("LEEWARD_AIRFLOW".into(), airflow.into())].into()).unwrap();
        find(&project).into_keys().map(|name| name.replace("dags/", "")).collect()
    }

    #[test]
    fn an_ignore_file_is_read_in_the_syntax_that_it_was_written_in() {
        assert_eq!(found("", ""), ["latest.py", "old/b.yml", "test_a.py"]);
        assert_eq!(found("\u{feff}test_* # unit tests\r\nold/\r\n", ""), ["latest.py"]);
        assert_eq!(found("*.py\n!latest.py", "2"), ["latest.py", "old/b.yml"]);
        assert_eq!(found("^test_.*\nol", "3"), ["latest.py"]);
        assert_eq!(found("test", "2"), ["old/b.yml"]);
    }
}
