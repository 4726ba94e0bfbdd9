//! `leeward db`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Subcommand;
use leeward_core::time::Time;
use leeward_local::Home;
use serde_json::json;

use crate::client::Client;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{Reply, count};
use crate::prompt::Consent;
use crate::values::Moment;

#[derive(Subcommand)]
pub enum Command {
    /// Create the database if there is none; any other command would too
    #[command(aliases = ["init", "upgrade"])]
    Migrate,
    /// Read the whole local database, and fail if it is damaged
    Check,
    /// Copy the local home to a new folder, even while a server runs; the copy holds the key to its secrets
    Backup { folder: PathBuf },
    /// Replace the local home with a backup
    Restore {
        folder: PathBuf,
        #[command(flatten)]
        consent: Consent,
    },
    /// Delete everything in the local home
    Reset(Consent),
    /// Delete old runs, with their logs and XComs
    Clean {
        /// Delete the runs that ended before this
        #[arg(long, value_name = "TIME")]
        clean_before_timestamp: Moment,
        /// Only these DAGs, with commas between them
        #[arg(long, value_delimiter = ',')]
        dag_ids: Vec<String>,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
        /// Leeward never archives, so this changes nothing
        #[arg(long, hide = true)]
        skip_archive: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show or set how long finished runs are kept
    Retention {
        /// A number of days, or `forever`
        #[arg(value_parser = retention)]
        days: Option<Retention>,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Clone, Copy)]
pub struct Retention(Option<NonZeroU32>);

fn retention(text: &str) -> Result<Retention, &'static str> {
    let days = (text != "forever").then(|| text.parse()).transpose();
    days.map(Retention).map_err(|_| "it is neither a number of days above zero, nor `forever`")
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let done = |home: &Home, message: &str| {
            Reply::text(&json!({"home": home.folder()}), format!("{message} {}", home.folder().display()))
        };
        match self {
            Self::Migrate => {
                context.client().await?.get(&["version"]).send().await?;
                Ok(Reply::text(&json!({"ready": true}), "The database is ready"))
            }
            Self::Check => {
                let home = local_home(context)?;
                home.read()?
                    .with_context(|| format!("{} holds no database yet", home.folder().display()))?
                    .check()?;
                Ok(done(&home, "Found no damage in"))
            }
            Self::Backup { folder } => {
                local_home(context)?.back_up(&folder)?;
                Ok(done(&Home::at(&folder)?, "Wrote a backup to"))
            }
            Self::Restore { folder, consent } => {
                let home = local_home(context)?;
                consent.confirm(&format!(
                    "This replaces all history, secrets and users in {}.",
                    home.folder().display()
                ))?;
                home.own().await?.restore(&Home::at(&folder)?)?;
                Ok(done(&home, "Restored"))
            }
            Self::Reset(consent) => {
                let home = local_home(context)?;
                consent.confirm(&format!(
                    "This deletes all history, secrets and users in {}.",
                    home.folder().display()
                ))?;
                home.own().await?.reset()?;
                Ok(done(&home, "Emptied"))
            }
            Self::Clean { clean_before_timestamp, dag_ids, dry_run, consent, .. } => {
                let (before, api) = (clean_before_timestamp.resolve(context)?, context.client().await?);
                let runs = clean(api, before, &dag_ids, true).await?;
                if dry_run || runs == 0 {
                    return Ok(Reply::text(
                        &json!({"runs": runs}),
                        format!("{} to delete", count(runs, "run")),
                    ));
                }
                consent.confirm(&format!("This deletes {}, with all logs.", count(runs, "run")))?;
                let runs = clean(api, before, &dag_ids, false).await?;
                Ok(Reply::text(&json!({"runs": runs}), format!("Deleted {}", count(runs, "run"))))
            }
            Self::Retention { days, consent } => {
                if let Some(Retention(Some(days))) = days {
                    consent.confirm(&format!(
                        "This deletes every run {days} days after its end, from now on."
                    ))?;
                }
                let api = context.client().await?;
                let request = days
                    .map_or(api.get(&["retention"]), |days| api.put(&["retention"]).field("days", days.0));
                let retention = request.send().await?;
                let period =
                    retention["days"].as_u64().map_or("ever".to_owned(), |days| count(days as usize, "day"));
                Ok(Reply::text(&retention, format!("Finished runs are kept for {period}")))
            }
        }
    }
}

/// Acting on this machine's home while the user means a server elsewhere could destroy the wrong thing.
fn local_home(context: &Context) -> Result<Home> {
    if context.is_remote() {
        let failure =
            Failure::wrong_call("this command works on the home on this machine, but LEEWARD_URL is set");
        return Err(failure.hint("unset LEEWARD_URL").into());
    }
    context.home()
}

async fn clean(api: &Client, before: Time, dag_ids: &[String], dry_run: bool) -> Result<usize> {
    let mut runs = 0;
    for dag_id in dag_ids.iter().map(Some).chain(dag_ids.is_empty().then_some(None)) {
        let request = api.post(&["clean"]).field("before", before).field("dry_run", dry_run);
        let request = request.optional_field("dag_id", dag_id);
        // One call deletes only as much as fits in a request's time.
        loop {
            let outcome = request.send().await?;
            runs += outcome["runs"].as_u64().unwrap_or_default() as usize;
            if dry_run || outcome["more"] != true {
                break;
            }
        }
    }
    Ok(runs)
}
