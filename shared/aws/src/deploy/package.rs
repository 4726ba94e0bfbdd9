//! Makes a project's two archives.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;
use leeward_engine::ports::Blobs;

use super::Difference;
use crate::archive::{self, Packer};

/// The version of Lambda's managed runtime, as `template.yaml` has it.
pub const PYTHON: &str = "3.13";
/// Where the packages of virtualenv tasks are, in the environment's archive.
pub(crate) const TASK_PACKAGES: &str = ".tasks";
const PROJECT_BYTES: u64 = 256 * 1024 * 1024;
const LOCAL_STATE: [&str; 8] = [
    ".git",
    ".leeward",
    ".aws-sam",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".DS_Store",
];

pub struct Archive {
    pub name: String,
    bytes: Bytes,
}

impl Archive {
    fn new(bytes: Bytes) -> Self {
        Self { name: blake3::hash(&bytes).to_hex()[..32].to_owned(), bytes }
    }

    pub async fn download(blobs: &dyn Blobs, name: &str) -> Result<Self> {
        let blob = archive::blob_name(name);
        let bytes =
            blobs.get(&blob).await?.with_context(|| format!("{blob} is missing from the stack's bucket"))?;
        Ok(Self { name: name.to_owned(), bytes })
    }

    /// False if the stack had it already.
    pub async fn upload(&self, blobs: &dyn Blobs) -> Result<bool> {
        let blob = archive::blob_name(&self.name);
        let is_new = !blobs.exists(&blob).await?;
        if is_new {
            blobs.put(&blob, self.bytes.clone()).await?;
        }
        Ok(is_new)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn files_since(&self, old: Option<&Self>) -> Result<Difference> {
        let old = old.map(Self::digests).transpose()?.unwrap_or_default();
        Ok(Difference::between(&old, &self.digests()?))
    }

    fn digests(&self) -> Result<BTreeMap<String, blake3::Hash>> {
        let mut digests = BTreeMap::new();
        for entry in tar::Archive::new(zstd::Decoder::new(self.bytes())?).entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                let name = entry.path()?.display().to_string();
                digests.insert(name, blake3::Hasher::new().update_reader(entry)?.finalize());
            }
        }
        Ok(digests)
    }
}

pub struct Code {
    pub archive: Archive,
    /// The `.env` files, which were left out.
    pub env_files: Vec<PathBuf>,
}

/// The whole project, less `.env` files, local state, virtual environments, and what matches `exclude`,
/// which is in the syntax of `.gitignore`.
pub fn code(root: &Path, home: &Path, exclude: &[String]) -> Result<Code> {
    let mut patterns = GitignoreBuilder::new(root);
    for pattern in LOCAL_STATE.into_iter().chain(exclude.iter().map(String::as_str)) {
        patterns.add_line(None, pattern).context("leeward.toml has a bad pattern in `exclude`")?;
    }
    let (patterns, home) = (patterns.build()?, home.to_owned());
    let mut walker = WalkBuilder::new(root);
    walker.filter_entry(move |entry| {
        let (path, is_folder) = (entry.path(), entry.path().is_dir());
        let is_environment =
            is_folder && (path.join("pyvenv.cfg").exists() || path.join("conda-meta").exists());
        !(is_environment || path == home || patterns.matched(path, is_folder).is_ignore())
    });
    let (env_files, shipped): (Vec<_>, Vec<_>) = archive::walk(root, &mut walker)?
        .into_iter()
        .partition(|name| name.ends_with(".env") && root.join(name).is_file());

    let sizes = shipped.iter().map(|name| Ok((fs::metadata(root.join(name))?.len(), name)));
    let sizes: Vec<_> = sizes.collect::<Result<_>>()?;
    if let Some((_, largest)) = sizes.iter().max() {
        ensure!(
            sizes.iter().map(|(bytes, _)| bytes).sum::<u64>() <= PROJECT_BYTES,
            "the project is larger than the limit of {} MiB, and its largest file is {}. \
             List what tasks do not need under `exclude` in leeward.toml",
            PROJECT_BYTES >> 20,
            largest.display()
        );
    }
    let mut packer = Packer::new()?;
    for name in &shipped {
        packer.add(name, &root.join(name))?;
    }
    let env_files = env_files.into_iter().map(|name| root.join(name)).collect();
    Ok(Code { archive: Archive::new(packer.finish()?), env_files })
}

/// The project's installed packages, and those of its virtualenv tasks with what each asked for.
/// The folders never change, so their archive is kept beside the first.
pub fn environment(packages: &Path, of_tasks: &BTreeMap<Vec<String>, PathBuf>) -> Result<Archive> {
    let mut built = blake3::Hasher::new();
    for folder in of_tasks.values().map(PathBuf::as_path).chain([packages]) {
        built.update(format!("{folder:?} {:?}", folder.metadata()?.modified()?).as_bytes());
    }
    let kept = packages.with_added_extension(format!("{:.16}.tar.zst", built.finalize().to_hex()));
    if kept.exists() {
        return Ok(Archive::new(fs::read(kept)?.into()));
    }
    let mut packer = Packer::new()?;
    add_packages(&mut packer, Path::new(""), packages)?;
    for (lines, folder) in of_tasks {
        let place = Path::new(TASK_PACKAGES).join(folder.file_name().unwrap_or_default());
        add_packages(&mut packer, &place, folder)?;
        packer.add_program(&place.join(".packages"), lines.join("\n").as_bytes())?;
    }
    let bytes = packer.finish()?;
    let partial = kept.with_added_extension(std::process::id().to_string());
    fs::write(&partial, &bytes)?;
    fs::rename(partial, kept)?;
    Ok(Archive::new(bytes))
}

fn add_packages(packer: &mut Packer, place: &Path, folder: &Path) -> Result<()> {
    for name in archive::walk(folder, &mut WalkBuilder::new(folder))? {
        let source = folder.join(&name);
        let text = name.starts_with("bin").then(|| fs::read_to_string(&source).ok()).flatten();
        match text.as_deref().and_then(portable) {
            Some(script) => packer.add_program(&place.join(name), script.as_bytes())?,
            None => packer.add(&place.join(name), &source)?,
        }
    }
    Ok(())
}

/// An installed script names this machine's Python: in its first line or, if the path is long or has a
/// space, in two lines of shell after that.
fn portable(script: &str) -> Option<String> {
    let (first, rest) = script.strip_prefix("#!")?.split_once('\n')?;
    let body =
        if first.contains("python") { rest } else { rest.strip_prefix("'''exec'")?.split_once("' '''\n")?.1 };
    Some(format!("#!/usr/bin/env python{PYTHON}\n{body}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_use_the_worker_s_python() {
        let expected = Some("#!/usr/bin/env python3.13\nmain()\n".to_owned());
        assert_eq!(portable("#!/home/me/bin/python3\nmain()\n"), expected);
        assert_eq!(
            portable("#!/bin/sh\n'''exec' '/my home/python' \"$0\" \"$@\"\n' '''\nmain()\n"),
            expected
        );
        assert_eq!(portable("#!/bin/sh\necho\n"), None);
    }

    #[test]
    fn the_code_is_all_but_secrets_and_local_state_and_is_named_by_content() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let files = ".env .git/config .gitignore dags/.env dags/__pycache__/a.pyc dags/a.py data/big.csv \
                     data/keep.csv state/secret.key tools/pyvenv.cfg";
        let pack = || {
            for name in files.split_whitespace() {
                fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
                fs::write(root.join(name), "*").unwrap();
            }
            code(root, &root.join("state"), &["*.csv".into(), "!keep.csv".into()]).unwrap()
        };
        let first = pack();
        assert_eq!(
            first.archive.files_since(None).unwrap().added,
            [".gitignore", "dags/a.py", "data/keep.csv"]
        );
        assert_eq!(first.env_files, [root.join(".env"), root.join("dags/.env")]);
        assert_eq!(pack().archive.name, first.archive.name);
    }
}
