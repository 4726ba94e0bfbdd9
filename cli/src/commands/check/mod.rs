//! `leeward check`: what will not run, or will differ from Airflow.

mod settings;

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use leeward_core::limits;
use leeward_core::time::Span;
use leeward_engine::runner::LoadedFile;
use leeward_native::yaml::doubts;
use leeward_runner::{Code, Project};
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::local::{self, Rehearsal};
use crate::output::{Reply, count};

/// The longest that the worker function runs by default.
const LAMBDA_TIMEOUT: Span = Span::seconds(900);

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Problem {
    file: String,
    line: Option<u32>,
    severity: Severity,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Severity {
    Error,
    Warning,
}

pub async fn run(context: &Context) -> Result<Reply> {
    let project = context.project()?;
    let rehearsal = Rehearsal::new(project.clone(), context.home()?);
    let (files, read) = rehearsal.load_all().await?;
    rehearsal.stop().await;
    let dags: Vec<_> =
        files.iter().flat_map(|file| file.dags.iter().map(move |dag| (&file.file, dag))).collect();
    let by_id = dags.iter().map(|&(_, dag)| (dag.dag_id.as_str(), dag)).collect();
    let mut problems: Vec<_> =
        files.iter().flat_map(from_loading).chain(settings::ignored(project)).collect();
    for (file, dag) in &dags {
        let doubts = doubts::about(dag, &by_id).await;
        problems.extend(doubts.into_iter().map(|doubt| Problem::warning(file, doubt.line, doubt.message)));
    }
    if files.iter().any(|file| file.file.ends_with(".py")) {
        problems.extend(from_reading(project).await?);
    }
    // With no Python to read it, a YAML file that has tasks is nobody's configuration.
    if !read.iter().any(|file| file.ends_with(".py")) {
        let loaded: HashSet<_> = files.iter().map(|file| &file.file).collect();
        let quiet = read.iter().filter(|file| !loaded.contains(file));
        problems.extend(quiet.filter_map(|file| near_miss(project, file)));
    }
    problems.sort();
    problems.dedup();
    let dags = dags.len();
    let summary = format!("{}, {}", count(dags, "DAG"), count(problems.len(), "problem"));
    let lines: Vec<_> = problems.iter().map(Problem::describe).chain([summary]).collect();
    let failed = problems.iter().any(|problem| problem.severity == Severity::Error);
    Ok(Reply::text(&json!({"dags": dags, "problems": problems}), lines.join("\n")).failed_if(failed))
}

fn from_loading(loaded: &LoadedFile) -> Vec<Problem> {
    let warning = |line, message| Problem::warning(&loaded.file, line, message);
    let errors = loaded.errors.iter();
    let mut problems: Vec<_> = errors
        .map(|error| Problem { severity: Severity::Error, ..warning(error.line, error.message.clone()) })
        .collect();
    for dag in &loaded.dags {
        problems.extend(dag.schedule_withheld.clone().map(|reason| warning(dag.line, reason)));
        let long = dag
            .tasks
            .iter()
            .filter(|task| task.queue.is_none() && task.execution_timeout > Some(LAMBDA_TIMEOUT));
        if let [first, others @ ..] = &long.collect::<Vec<_>>()[..] {
            let others =
                if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
            let message = format!(
                "task '{}'{others} has an execution_timeout beyond Lambda's 15 minutes: on AWS it needs a long-task \
                 queue if it really runs that long",
                first.task_id
            );
            problems.push(warning(first.line.or(dag.line), message));
        }
    }
    problems
}

fn near_miss(project: &Project, file: &str) -> Option<Problem> {
    let path = project.root.join(file);
    path.metadata().ok().filter(|found| found.len() <= limits::DOCUMENT_BYTES as u64)?;
    let doubt = doubts::near_miss(file, &fs::read(path).ok()?)?;
    Some(Problem::warning(file, doubt.line, doubt.message))
}

/// Python reads its own source, in the project's environment, where it can tell what is installed.
async fn from_reading(project: &Project) -> Result<Vec<Problem>> {
    let runtime = local::runtime(project.clone(), Code::Fixed("script".into()));
    let folders = [project.dags_folder.clone(), project.plugins_folder.clone(), project.root.join("include")];
    let mut python = tokio::process::Command::from(runtime.python_command().await?);
    let output =
        python.args(["-m", "leeward.advice"]).args(folders).output().await.context("cannot start Python")?;
    ensure!(
        output.status.success(),
        "reading the source failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let found: Vec<(PathBuf, u32, String)> = serde_json::from_slice(&output.stdout)?;
    let wanted = found.into_iter().filter(|(file, ..)| !project.excludes(file, false));
    let problem = |(file, line, message): (PathBuf, _, _)| {
        Problem::warning(&project.relative(&file).to_string_lossy(), Some(line), message)
    };
    Ok(wanted.map(problem).collect())
}

impl Problem {
    fn warning(file: &str, line: Option<u32>, message: String) -> Self {
        Self { file: file.to_owned(), line, severity: Severity::Warning, message }
    }

    fn describe(&self) -> String {
        let place = self.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file));
        // An import error begins with its own place, which may also have a column.
        let own = self.message.split_once(": ").filter(|(start, _)| start.starts_with(&place));
        let (place, message) = own.unwrap_or((&place, &self.message));
        format!("{place}: {}: {message}", self.severity)
    }
}
