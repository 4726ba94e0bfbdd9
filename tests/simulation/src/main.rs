//! Runs the production engine over simulated ports and a virtual clock, and checks its invariants.
//!
//!     cargo run --release -p leeward-simulation -- FIRST_SEED [COUNT]
//!
//! A seed decides the DAGs, what users do and every fault, so it replays a failure exactly.

mod checks;
#[cfg(test)]
mod long_lived;
mod model;
mod ports;
mod rates;
mod scenario;
mod stored;
mod tasks;
mod users;
mod world;

use std::cell::Cell;
use std::process::ExitCode;
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep_until, timeout};

use crate::world::{Counts, World};

/// Users act, and faults strike, for this long.
const STORM: Duration = Duration::from_secs(600);
/// Deleted runs are purged, and old entries deleted, after this long.
const DAY: Duration = Duration::from_secs(86_400);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

thread_local! {
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// The runtime swallows a task's panic, which would then pass for one more crash.
fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANIC.set(Some(panic.to_string()));
            print(panic);
        }));
    });
}

fn simulate(seed: u64) -> Result<Counts> {
    note_panics();
    let result = std::panic::catch_unwind(|| {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        runtime.block_on(async {
            let world = World::new(seed);
            let result = timeout(2 * DAY, live(&world)).await;
            world.shut_down();
            result.context("a call never returned")??;
            Ok(*world.counts.lock())
        })
    });
    match (PANIC.take(), result) {
        (None, Ok(result)) => result,
        (panic, _) => bail!("{}", panic.unwrap_or_default().replace('\n', " ")),
    }
}

/// One storm and, if it leaves something to delete, another at the time of the deleting.
async fn live(world: &Arc<World>) -> Result<()> {
    let began = Instant::now();
    world.install().await?;
    weather(world, 3).await?;
    let doomed = checks::deleted_runs(world).await?;
    if doomed.is_empty() && !(world.least_tail_bytes.is_some() && world.roll(0..4) == 0) {
        return Ok(());
    }
    // Nothing is due in the night, so it has no ticks.
    sleep_until(began + DAY - Duration::from_secs(60)).await;
    weather(world, 1).await.context("on the second day")?;
    checks::purged(world, &doomed).await
}

async fn weather(world: &Arc<World>, triggers: u32) -> Result<()> {
    let began = world.now();
    world.set_storm(true);
    let ticks = tokio::spawn(world.clone().tick_for_ever());
    users::act(world, triggers, STORM).await;
    world.set_storm(false);
    world.install().await?;
    checks::after_the_storm(world).await?;
    ticks.abort();
    rates::check(world, began).await
}

fn main() -> Result<ExitCode> {
    // Each fault is an error, and tracing its stack would cost more than the call that it fails.
    // SAFETY: there is no other thread yet.
    #[allow(unsafe_code)]
    unsafe {
        std::env::set_var("RUST_LIB_BACKTRACE", "0");
    }
    let mut numbers = std::env::args().skip(1).map(|text| text.parse::<u64>());
    let first = numbers.next().context("usage: leeward-simulation FIRST_SEED [COUNT]")??;
    let count = numbers.next().transpose()?.unwrap_or(1);
    let (mut total, mut failed) = (Counts::default(), 0);
    for seed in first..first + count {
        match simulate(seed) {
            Ok(counts) => total.add(counts),
            Err(error) => {
                println!("seed {seed}: {error:#}");
                failed += 1;
            }
        }
    }
    println!("{total:?}\n{} passed, {failed} failed", count - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_invariants_hold() {
        let mut total = Counts::default();
        for seed in 0..120 {
            total.add(simulate(seed).unwrap_or_else(|error| panic!("seed {seed}: {error:#}")));
        }
        assert!(
            total.turns > 3000 && total.faults > 3000 && total.crashes > 100,
            "too calm a storm: {total:?}"
        );
        assert!(
            total.snapshots > 100 && total.purges > 5 && total.rated_starts > 50,
            "too calm a storm: {total:?}"
        );
    }

    /// With `depends_on_past` and room for one run, a run is cleared just as the next one starts.
    #[test]
    fn a_run_gives_way_to_the_one_that_it_waits_for() {
        simulate(39131).unwrap();
    }

    /// One process holds a new run, while another moves it to a version with fewer tasks.
    #[test]
    fn a_cached_run_follows_a_change_of_its_graph() {
        simulate(57585).unwrap();
    }

    #[test]
    fn a_seed_replays_exactly() {
        for seed in 0..5 {
            assert_eq!(simulate(seed).unwrap(), simulate(seed).unwrap());
        }
    }
}
