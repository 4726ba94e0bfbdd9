//! `leeward worker`.
//!
//! Files follow a run through `/tmp`, so each task that runs at once needs a `/tmp` to itself. This process
//! starts a copy of itself for each, in a mount namespace.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures::future::try_join_all;
use leeward_aws::Stack;
use leeward_aws::sdk::SdkConfig;
use leeward_aws::worker::QueueWorker;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::output::{Reply, tell};

/// Runs a command with its first argument as `/tmp`. The program is opened first, in case it is in `/tmp`.
const WITH_TMP: &str = r#"exec 9<"$2" && mount --bind "$1" /tmp && shift 2 && exec /proc/self/fd/9 "$@""#;

#[derive(Args)]
pub struct Options {
    /// Run the tasks that have this as their `queue`
    #[arg(short, long)]
    queue: String,
    /// How many tasks to run at once
    #[arg(short, long, default_value = "1")]
    concurrency: NonZeroUsize,
    /// Nothing else uses /tmp, as in a container. Whatever appears in it may be deleted
    #[arg(long, conflicts_with = "concurrency")]
    own_tmp: bool,
    /// Run only this launch, as a Fargate task does
    #[arg(long, env = "LEEWARD_LAUNCH", requires = "own_tmp", hide = true)]
    launch: Option<String>,
    /// Run one task at a time with this folder as /tmp, until stdin ends
    #[arg(long, hide = true)]
    slot: Option<PathBuf>,
}

impl Options {
    pub async fn run(self, config: SdkConfig, stack: Stack) -> Result<Reply> {
        ensure!(
            self.queue != "large" && self.queue != "default" && stack.can_have_task_queue(&self.queue),
            Failure::wrong_call(format!("a worker cannot read a queue called '{}'", self.queue))
                .hint("use letters, digits, - and _. The queues `default` and `large` are Lambda's")
        );
        let stop = CancellationToken::new();
        tokio::spawn(stop_on_signal(stop.clone()));
        if self.slot.is_some() {
            stop_when_stdin_ends(stop.clone());
        }
        let own_tmp = std::env::temp_dir();
        match self.slot.as_deref().or(self.own_tmp.then_some(&own_tmp)) {
            None => self.supervise(&stack, &stop).await?,
            Some(tmp) => {
                let worker = QueueWorker::new(config, stack, &self.queue, tmp).await?;
                match &self.launch {
                    Some(launch) => worker.run_one(launch).await?,
                    None => worker.serve(&stop).await?,
                }
            }
        }
        Ok(Reply::nothing())
    }

    async fn supervise(&self, stack: &Stack, stop: &CancellationToken) -> Result<()> {
        let folders = leeward_native::scratch::folder("leeward-worker-")?;
        let program = std::env::current_exe()?;
        let mut trial = with_tmp(folders.path(), &program);
        let has_namespaces = trial.arg("--version").output().await.is_ok_and(|trial| trial.status.success());
        if !has_namespaces {
            tell(
                "warning: this machine allows no mount namespaces, so only the files in a task's working directory \
                 and $TMPDIR follow its run, and not those in /tmp. In a container, pass --own-tmp",
            );
        }

        let slot = async |number: usize| {
            let folder = folders.path().join(number.to_string());
            std::fs::create_dir(&folder)?;
            let (mut command, tmp) = match has_namespaces {
                true => (with_tmp(&folder, &program), Path::new("/tmp")),
                false => (Command::new(&program), folder.as_path()),
            };
            command.args(["worker", "--stack", &stack.name, "--queue", &self.queue, "--slot"]).arg(tmp);
            // In a group of its own, it is spared the Ctrl-C that is meant for this process.
            let mut child =
                command.stdin(Stdio::piped()).process_group(0).spawn().context("cannot start a worker")?;
            let lifeline = child.stdin.take();
            stop.run_until_cancelled(child.wait()).await;
            stop.cancel();
            drop(lifeline);
            anyhow::Ok(child.wait().await?)
        };
        tell(format!("Running the tasks of the queue {} for the stack {}", self.queue, stack.name));
        let statuses = try_join_all((0..self.concurrency.get()).map(slot)).await?;
        ensure!(statuses.iter().all(|status| status.success()), "a worker process failed");
        Ok(())
    }
}

fn with_tmp(folder: &Path, program: &Path) -> Command {
    let mut command = Command::new("unshare");
    // Root needs no user namespace, and would lose its other privileges in one.
    if !nix::unistd::geteuid().is_root() {
        command.args(["--map-current-user", "--keep-caps"]);
    }
    command.args(["--mount", "sh", "-c", WITH_TMP, "sh"]).arg(folder).arg(program);
    command
}

async fn stop_on_signal(stop: CancellationToken) -> std::io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    tell("Stopping once the running tasks have ended");
    stop.cancel();
    Ok(())
}

fn stop_when_stdin_ends(stop: CancellationToken) {
    // Unlike tokio's, a plain thread that is still reading does not hold up the exit.
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        stop.cancel();
    });
}
