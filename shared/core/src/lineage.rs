//! Stops DAGs that start each other in a loop with nothing to slow it.

use crate::ids::DagId;
use crate::time::{Span, Time};
use crate::turn::{Lineage, RunInfo};

/// A chain of runs may pass through one DAG so many times within the window. A slower loop is taken as meant.
const VISITS: usize = 50;
const WINDOW: Span = Span::seconds(600);

impl RunInfo {
    /// The lineage of the runs that this one causes.
    pub fn lineage_of_effects(&self, now: Time) -> Lineage {
        let recent = self.lineage.clone().filter(|lineage| now < lineage.since + WINDOW);
        let mut lineage = recent.unwrap_or(Lineage { since: now, dags: Vec::new() });
        lineage.dags.push(self.dag_id.clone());
        lineage
    }
}

impl Lineage {
    /// Refuses one more run of `dag_id` if the loop has run away.
    pub fn allows(&self, dag_id: &DagId) -> Result<(), String> {
        if self.dags.iter().filter(|dag| *dag == dag_id).count() < VISITS {
            return Ok(());
        }
        let start = self.dags.iter().rposition(|dag| dag == dag_id).unwrap_or(0);
        let cycle: Vec<_> = self.dags[start..].iter().chain([dag_id]).map(DagId::as_str).collect();
        Err(format!(
            "a runaway loop was stopped: {} went round {VISITS} times in under {} minutes",
            cycle.join(" -> "),
            WINDOW.as_seconds() / 60.0
        ))
    }
}
