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
mod scenario;
mod tasks;
mod users;
mod world;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::world::{Counts, World};

/// Users act, and faults strike, for this long.
const STORM: Duration = Duration::from_secs(600);

fn simulate(seed: u64) -> Result<Counts> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async {
        let world = World::new(seed);
        world.install().await?;
        world.set_storm(true);
        tokio::spawn(world.clone().tick_for_ever());
        users::act(&world, STORM).await;
        world.set_storm(false);
        world.install().await?;
        checks::after_the_storm(&world).await?;
        Ok(*world.counts.lock())
    })
}

fn main() -> Result<ExitCode> {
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
        for seed in 0..150 {
            total.add(simulate(seed).unwrap_or_else(|error| panic!("seed {seed}: {error:#}")));
        }
        assert!(
            total.turns > 3000 && total.faults > 3000 && total.crashes > 100,
            "too calm a storm: {total:?}"
        );
    }

    #[test]
    fn a_seed_replays_exactly() {
        for seed in 0..5 {
            assert_eq!(simulate(seed).unwrap(), simulate(seed).unwrap());
        }
    }
}
