//! Python environments, installed once into a cache that is keyed by what they hold.

pub mod package;
mod requirements;
mod uv;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, iter};

use anyhow::{Context, Result};

pub(crate) use self::requirements::Requirements;
use crate::project::{Project, Variables, read_text};

const SUPPORTED_PYTHONS: &str = ">=3.9,<3.14";

/// A Python that has the project's dependencies.
#[derive(Clone, Debug)]
pub struct Interpreter {
    pub executable: PathBuf,
    /// Where they are, if not in the interpreter's own environment.
    pub site_packages: Option<PathBuf>,
}

impl Interpreter {
    /// PATH and PYTHONPATH. `first` leads the latter.
    fn search_paths(&self, project: &Project, first: &[PathBuf]) -> Result<Variables> {
        let inherited = |name| project.variable(name).into_iter().flat_map(env::split_paths);
        let installed = self.site_packages.iter().map(|folder| folder.join("bin"));
        let scripts = installed.chain(self.executable.parent().map(Path::to_owned)).chain(inherited("PATH"));
        let imports = first.iter().cloned().chain(inherited("PYTHONPATH")).chain(self.site_packages.clone());
        let paths = [("PATH", env::join_paths(scripts)?), ("PYTHONPATH", env::join_paths(imports)?)];
        let given = paths.iter().filter(|(_, folders)| !folders.is_empty());
        Ok(given
            .map(|(name, folders)| ((*name).to_owned(), folders.to_string_lossy().into_owned()))
            .collect())
    }
}

/// Another machine, in uv's words, such as `3.13` and `x86_64-manylinux_2_34`.
#[derive(Clone, Debug)]
pub struct Target {
    pub python_version: String,
    pub platform: String,
}

/// The project's dependencies for another machine, as a cached folder whose name is a hash of what was asked.
pub async fn build_for(project: &Project, target: &Target) -> Result<PathBuf> {
    build_target(project, target, Requirements::of(project)?).await
}

/// The same for one task's packages alone, given as lines of a requirements file.
pub async fn build_packages_for(project: &Project, target: &Target, lines: Vec<String>) -> Result<PathBuf> {
    build_target(project, target, Requirements::only(lines)).await
}

async fn build_target(project: &Project, target: &Target, requirements: Requirements) -> Result<PathBuf> {
    let (project, target) = (project.clone(), target.clone());
    tokio::task::spawn_blocking(move || {
        let folder = cached(&project, "targets", &format!("{target:?}"), &requirements)?;
        build_once(&folder, &folder, || {
            eprintln!(
                "Installing the project's packages for Python {} on {}",
                target.python_version, target.platform
            );
            let uv = uv::command(&project)?;
            let mut install = uv(&["pip", "install", "--no-editable", "--link-mode", "copy"]);
            install.args(["--python-version", &target.python_version, "--python-platform", &target.platform]);
            // A package that has no wheel is best built by the Python that will run it.
            let find = uv(&["python", "find", "--no-project", &target.python_version]).output()?;
            if find.status.success() {
                install.args(["--python", String::from_utf8_lossy(&find.stdout).trim()]);
            }
            install_into(install.arg("--target").arg(&folder), &requirements, &uv)
        })?;
        Ok(folder)
    })
    .await?
}

/// The Python that the project asks for, as a version, a range of versions or a path.
pub fn python_request(project: &Project) -> Result<Option<String>> {
    request(project, &Requirements::of(project)?)
}

fn request(project: &Project, requirements: &Requirements) -> Result<Option<String>> {
    if let Some(python) = &project.settings.python {
        let is_path = python.contains('/');
        return Ok(Some(if is_path {
            project.root.join(python).display().to_string()
        } else {
            python.clone()
        }));
    }
    let pinned = read_text(&project.root.join(".python-version"))?.unwrap_or_default();
    // pyenv also allows the name of a virtual environment here. Any patch release will do.
    let version = pinned.lines().map(str::trim).find(|line| line.starts_with("3."));
    let minor = version.map(|version| version.split(['.', '/']).take(2).collect::<Vec<_>>().join("."));
    Ok(minor.or_else(|| requirements.requires_python.as_ref().map(|range| format!("{range},>=3.9"))))
}

/// The files that say, or could say, what to install.
pub(crate) fn declaring_files(project: &Project) -> Vec<PathBuf> {
    let usual = requirements::USUAL_FILES.iter().chain(&[".python-version"]).map(PathBuf::from);
    usual.chain(project.settings.dependencies.clone()).map(|file| project.root.join(file)).collect()
}

/// Everything needed to start the project's Python.
#[derive(Clone)]
pub(crate) struct Environment {
    pub interpreter: Interpreter,
    /// Holds our `airflow` and `leeward`.
    pub package: PathBuf,
    /// Those of a native task, with the commands that the packages install on the PATH.
    pub shell_variables: Arc<Variables>,
}

impl Environment {
    /// Blocks while it installs. Once that is done it only reads files.
    pub fn prepare(project: &Project, given: Option<Interpreter>) -> Result<Self> {
        // A worker is given its interpreter, and has our package in its cache already, with bytecode.
        let package = if given.is_some() { package::unpack } else { package::folder };
        let interpreter = given.map_or_else(|| virtual_environment(project), Ok)?;
        let mut variables = project.native_variables();
        variables.extend(interpreter.search_paths(project, &[])?);
        Ok(Self { interpreter, package: package(&project.cache)?, shell_variables: Arc::new(variables) })
    }

    /// The interpreter, in the project's root and with a task's variables. `first` leads the import path.
    pub fn command(&self, project: &Project, first: &[PathBuf]) -> Result<Command> {
        let mut command = Command::new(&self.interpreter.executable);
        command.current_dir(&project.root).env_clear().envs(project.task_variables());
        command.env_remove("PYTHONHOME").env_remove("VIRTUAL_ENV");
        command.envs(self.interpreter.search_paths(project, first)?);
        command.envs(uv::find(project).map(|uv| ("LEEWARD_UV", uv)));
        Ok(command)
    }

    /// For a person to run a script with, as in `python dags/example.py`.
    pub fn script_command(&self, project: &Project) -> Result<Command> {
        let first: Vec<_> = iter::once(self.package.clone()).chain(project.import_roots()).collect();
        self.command(project, &first)
    }
}

fn virtual_environment(project: &Project) -> Result<Interpreter> {
    let requirements = Requirements::of(project)?;
    let python = request(project, &requirements)?.unwrap_or_else(|| SUPPORTED_PYTHONS.into());
    let folder = cached(project, "environments", &python, &requirements)?;
    let executable = folder.join("bin/python");
    build_once(&folder, &executable, || {
        eprintln!("Installing the project's Python packages. This happens once.");
        let uv = uv::command(project)?;
        uv::run(uv(&["venv", "--quiet", "--no-project", "--python", &python]).arg(&folder)).with_context(
            || format!("cannot find Python {python}: install it, or set `python` in leeward.toml"),
        )?;
        install_into(
            uv(&["pip", "install", "--compile-bytecode", "--python"]).arg(&executable),
            &requirements,
            &uv,
        )
    })?;
    Ok(Interpreter { executable, site_packages: None })
}

fn install_into(
    install: &mut Command,
    requirements: &Requirements,
    uv: &impl Fn(&[&str]) -> Command,
) -> Result<()> {
    if requirements.dropped_constraints {
        eprintln!(
            "  Airflow's constraints file is not applied: pin the versions that matter, or name a local copy"
        );
    }
    let scratch = leeward_native::scratch::folder("leeward-install-")?;
    let [wanted, replaced, locked] =
        ["requirements.txt", "excludes.txt", "locked.txt"].map(|name| scratch.path().join(name));
    fs::write(&wanted, requirements.lines.join("\n"))?;
    // A project may list our own wheel, for its editors and tests. Its tasks have no use for that.
    fs::write(&replaced, requirements::REPLACED.replace(' ', "\n") + "\nleeward")?;
    install.arg("--requirements").arg(wanted).arg("--excludes").arg(replaced);
    if let Some(pyproject) = &requirements.pyproject {
        let folder = pyproject.with_file_name("");
        install.arg("--requirements").arg(pyproject).arg("--project").arg(&folder);
        if requirements.locked {
            // As constraints, the lock brings in nothing that only Airflow's servers need.
            let mut export =
                uv(&["export", "--quiet", "--frozen", "--no-hashes", "--no-emit-local", "--project"]);
            uv::run(export.arg(folder).arg("--output-file").arg(&locked)).context("cannot read uv.lock")?;
            install.arg("--constraints").arg(locked);
        }
    }
    uv::run(install).context("cannot install the project's Python packages")
}

fn cached(project: &Project, kind: &str, python: &str, requirements: &Requirements) -> Result<PathBuf> {
    let mut hasher = blake3::Hasher::new();
    requirements.hash(hasher.update(python.as_bytes()))?;
    Ok(project.cache.join(kind).join(key(&hasher)))
}

fn key(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..24].to_owned()
}

/// Fills `folder`, unless that has been done and `essential` is still there. Processes that start together
/// take turns, and what an interrupted one left is thrown away.
fn build_once(folder: &Path, essential: &Path, build: impl FnOnce() -> Result<()>) -> Result<()> {
    let marker = folder.join(".complete");
    let is_complete = || marker.exists() && essential.exists();
    if is_complete() {
        return Ok(());
    }
    let lock = folder
        .parent()
        .map(fs::create_dir_all)
        .transpose()
        .and_then(|_| File::create(folder.with_extension("lock")));
    let lock = lock.with_context(|| format!("cannot write to {}: set LEEWARD_CACHE", folder.display()))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        eprintln!("Waiting for another process to fill {}", folder.display());
    }
    lock.lock()?;
    if !is_complete() {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        build()?;
        File::create(marker)?;
    }
    Ok(())
}
