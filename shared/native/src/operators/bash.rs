//! Runs a Bash command.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::time::isoformat;
use leeward_core::turn::Outcome;
use leeward_engine::runner::{Job, RawReport};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

use super::simple_command::simple_command;
use super::{OneOrMany, read, say, success};
use crate::process::{Group, MARK};
use crate::spec::Fields;
use crate::{Workplace, scratch};

/// Linux refuses an argument of 128 KiB, so a longer command goes into a file.
const LONGEST_INLINE: usize = 100_000;
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    bash_command: String,
    env: Option<BTreeMap<String, String>>,
    #[serde(default)]
    append_env: bool,
    cwd: Option<PathBuf>,
    output_encoding: Option<String>,
}

#[derive(Serialize)]
pub struct Exit {
    /// Minus the signal's number, if one ended the shell.
    pub exit_code: i32,
    /// The last line, unless it is too long to be an XCom.
    pub output: Option<String>,
}

/// Runs the command as a whole task.
pub async fn run(mut arguments: Fields, job: &Job, place: &Workplace) -> Result<RawReport> {
    let skipping = arguments.shift_remove("skip_on_exit_code").map(|codes| codes.read()).transpose()?;
    let skipping = skipping.unwrap_or(OneOrMany::One(99));
    let exit = execute(&read(arguments)?, job, place).await?;
    match exit.exit_code {
        code if skipping.contains(&code) => Ok(Outcome::Skipped.into()),
        0 => {
            if exit.output.is_none() {
                say(job, "The last line is over the limit of an XCom, so the task has no result").await;
            }
            Ok(success(Json::of(&exit.output)))
        }
        code if code < 0 => bail!("the command was ended by signal {}", -code),
        code => bail!("the command exited with code {code}"),
    }
}

pub async fn execute(arguments: &Arguments, job: &Job, place: &Workplace) -> Result<Exit> {
    if let Some(cwd) = &arguments.cwd {
        let folder = place.root.join(cwd);
        ensure!(folder.is_dir(), "cwd must be a folder that exists, and {} is not", cwd.display());
        return execute_in(&folder, arguments, job, place).await;
    }
    let folder = scratch::for_a_command()?;
    let command = execute_in(folder.path(), arguments, job, place);
    let (exit, ()) = tokio::join!(biased; command, async { scratch::prepare_for_the_next() });
    scratch::discard(folder).await;
    exit
}

async fn execute_in(folder: &Path, arguments: &Arguments, job: &Job, place: &Workplace) -> Result<Exit> {
    let encoding = encoding(arguments.output_encoding.as_deref())?;
    let context = context_variables(job);
    let inherited = (arguments.env.is_none() || arguments.append_env).then_some(&*place.environment);
    let environment: BTreeMap<_, _> = (inherited.into_iter().chain(&arguments.env).flatten())
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .chain(context.iter().chain([&*MARK]).map(|(name, value)| (*name, value.as_str())))
        .collect();

    say(job, &format!("Running command: {}", arguments.bash_command)).await;
    let (reader, writer) = std::io::pipe()?;
    let start = |mut command: Command| {
        command
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer.try_clone()?);
        command.process_group(0).kill_on_drop(true).spawn()
    };
    let mut script = None;
    // If the program cannot be started, Bash knows what to do or to say.
    let mut child = match simple_command(&arguments.bash_command, &environment, folder).map(start) {
        Some(Ok(child)) => child,
        _ => {
            let mut shell = shell(&arguments.bash_command, place, &mut script)?;
            shell.env_clear().envs(&environment);
            start(shell).context("cannot start bash")?
        }
    };
    // Our end would keep the output from ending.
    drop(writer);
    let group = Group::adopt(child.id().context("bash has no process id")?)?;
    group.volunteer_for_the_oom_killer();

    let mut finished = pin!(async {
        let output = relay(pipe::Receiver::from_owned_fd(reader.into())?, encoding, job).await?;
        anyhow::Ok((child.wait().await?, output))
    });
    let Some(result) = job.stop.run_until_cancelled(&mut finished).await else {
        for (signal, patience) in [(Signal::SIGTERM, GRACE), (Signal::SIGKILL, GRACE / 10)] {
            group.signal(signal);
            if tokio::time::timeout(patience, &mut finished).await.is_ok() {
                break;
            }
        }
        bail!("the command was stopped");
    };
    let (status, output) = result?;
    let exit_code = status.code().unwrap_or_else(|| -status.signal().unwrap_or_default());
    say(job, &format!("The command exited with code {exit_code}")).await;
    Ok(Exit { exit_code, output })
}

/// `script` keeps the file that a long command is put in.
fn shell(text: &str, place: &Workplace, script: &mut Option<NamedTempFile>) -> Result<Command> {
    let bash = which::which_in("bash", place.environment.get("PATH"), &place.root);
    let mut command = Command::new(bash.unwrap_or_else(|_| "/bin/bash".into()));
    if text.len() > LONGEST_INLINE {
        let script = script.insert(NamedTempFile::with_suffix(".sh")?);
        script.write_all(text.as_bytes())?;
        command.arg(script.path());
    } else {
        command.arg("-c").arg(text);
    }
    Ok(command)
}

fn encoding(name: Option<&str>) -> Result<&'static Encoding> {
    let Some(name) = name else { return Ok(UTF_8) };
    // Python's names differ from the web's only in punctuation, as in `latin-1` and `euc_jp`.
    let spellings = [name.to_owned(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    let known = spellings.iter().find_map(|label| Encoding::for_label(label.as_bytes()));
    known
        .filter(|encoding| encoding.is_ascii_compatible())
        .with_context(|| format!("output_encoding {name:?} is not supported"))
}

/// Logs whole lines, so that no secret is split before it is masked, and gives the last one.
async fn relay(mut pipe: pipe::Receiver, encoding: &'static Encoding, job: &Job) -> Result<Option<String>> {
    let mut pending = Vec::new();
    let mut last_line = Some(String::new());
    let mut overlong = false;
    loop {
        let seen = pending.len();
        pending.reserve(16 * 1024);
        let ended = pipe.read_buf(&mut pending).await? == 0;
        if ended && !pending.is_empty() {
            pending.push(b'\n');
        }
        if let Some(at) = pending[seen..].iter().rposition(|&byte| byte == b'\n') {
            let (text, _) = encoding.decode_without_bom_handling(&pending[..=seen + at]);
            job.host.log(text.as_bytes()).await;
            let lines = &text[..text.len() - 1];
            let line = lines.rsplit_once('\n').map(|(_, last)| last).or((!overlong).then_some(lines));
            last_line = line.map(|line| line.trim_end().to_owned());
            overlong = false;
            pending.drain(..=seen + at);
        } else if pending.len() > limits::XCOM_BYTES {
            job.host.log(&std::mem::take(&mut pending)).await;
            (last_line, overlong) = (None, true);
        }
        if ended {
            return Ok(last_line);
        }
    }
}

fn context_variables(job: &Job) -> Vec<(&'static str, String)> {
    let run = &job.launch.run;
    let mut variables = vec![
        ("AIRFLOW_CTX_DAG_ID", run.dag_id.to_string()),
        ("AIRFLOW_CTX_DAG_RUN_ID", run.run_id.to_string()),
    ];
    if let Some(date) = run.logical_date.map(isoformat) {
        variables.extend([("AIRFLOW_CTX_LOGICAL_DATE", date.clone()), ("AIRFLOW_CTX_EXECUTION_DATE", date)]);
    }
    if let Some(attempt) = &job.launch.task {
        variables.push(("AIRFLOW_CTX_TASK_ID", attempt.task_id.to_string()));
        variables.push(("AIRFLOW_CTX_TRY_NUMBER", attempt.try_number.to_string()));
        let task = job.graph.index_of(&attempt.task_id).map(|task| job.graph.task(task));
        let owner = task.and_then(|task| task.owner.clone());
        variables.push(("AIRFLOW_CTX_DAG_OWNER", owner.unwrap_or_else(|| "airflow".into())));
        let email = task.and_then(|task| task.details.get("email")).map(Json::read::<OneOrMany<String>>);
        if let Some(Ok(addresses)) = email {
            variables.push(("AIRFLOW_CTX_DAG_EMAIL", addresses.join(",")));
        }
    }
    variables
}
