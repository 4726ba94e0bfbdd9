//! `leeward check`.

use anyhow::Result;
use leeward_engine::runner::LoadedFile;
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::local::Rehearsal;
use crate::output::{Reply, count};

#[derive(Serialize)]
struct Problem<'a> {
    file: &'a str,
    line: Option<u32>,
    severity: Severity,
    message: &'a str,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Severity {
    Error,
    Warning,
}

pub async fn run(context: &Context) -> Result<Reply> {
    let rehearsal = Rehearsal::new(context.project()?.clone(), context.home()?);
    let files = rehearsal.load_all().await?;
    rehearsal.stop().await;
    let dags = files.iter().map(|file| file.dags.len()).sum();
    let problems: Vec<_> = files.iter().flat_map(problems).collect();
    let summary = format!("{}, {}", count(dags, "DAG"), count(problems.len(), "problem"));
    let lines: Vec<_> = problems.iter().map(Problem::describe).chain([summary]).collect();
    let failed = problems.iter().any(|problem| problem.severity == Severity::Error);
    Ok(Reply::text(&json!({"dags": dags, "problems": problems}), lines.join("\n")).failed_if(failed))
}

fn problems(loaded: &LoadedFile) -> impl Iterator<Item = Problem<'_>> {
    let problem = |line, severity, message| Problem { file: &loaded.file, line, severity, message };
    let errors = loaded.errors.iter().map(move |error| problem(error.line, Severity::Error, &error.message));
    let withheld = loaded
        .dags
        .iter()
        .filter_map(move |dag| Some(problem(dag.line, Severity::Warning, dag.schedule_withheld.as_ref()?)));
    errors.chain(withheld)
}

impl Problem<'_> {
    fn describe(&self) -> String {
        let place =
            self.line.map_or_else(|| format!("{}: ", self.file), |line| format!("{}:{line}: ", self.file));
        format!("{place}{}: {}", self.severity, self.message.strip_prefix(&place).unwrap_or(self.message))
    }
}
