//! Decides whose launch gets the next free slot.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use leeward_core::ids::{DagId, RunKey, TurnId};
use leeward_core::turn::Launch;

/// The DAG with the fewest turns running goes first, and its runs take turns.
///
/// Mere turn-taking between DAGs would let one with slow tasks collect every slot in the end.
#[derive(Default)]
pub struct Line {
    dags: HashMap<DagId, Dag>,
    /// The DAGs that have launches waiting.
    order: BTreeMap<Place, DagId>,
    runs: HashMap<RunKey, Run>,
    arrivals: u64,
    running: usize,
}

/// The number of turns running, and then when the DAG joined the line.
type Place = (usize, u64);

#[derive(Default)]
struct Dag {
    place: Place,
    runs: VecDeque<RunKey>,
}

#[derive(Default)]
struct Run {
    launches: VecDeque<Launch>,
    turns: HashSet<TurnId>,
}

impl Line {
    pub fn running(&self) -> usize {
        self.running
    }

    pub fn others_wait(&self, run: &RunKey) -> bool {
        self.runs.len() > usize::from(self.runs.contains_key(run))
    }

    /// Drops a launch that is already waiting.
    pub fn push(&mut self, launch: Launch) {
        let (dag_id, key) = (launch.run.dag_id.clone(), launch.run.key.clone());
        let run = self.runs.entry(key.clone()).or_default();
        if !run.turns.insert(launch.turn) {
            return;
        }
        run.launches.push_back(launch);
        if run.launches.len() == 1 {
            self.change(&dag_id, |dag| dag.runs.push_back(key));
        }
    }

    /// The launch counts as running until [`Self::finish`].
    pub fn start(&mut self) -> Option<Launch> {
        let dag_id = self.order.first_key_value()?.1.clone();
        let key = self.dags[&dag_id].runs.front()?.clone();
        let run = self.runs.get_mut(&key)?;
        let launch = run.launches.pop_front()?;
        run.turns.remove(&launch.turn);
        let has_more = !run.launches.is_empty();
        if !has_more {
            self.runs.remove(&key);
        }
        self.running += 1;
        self.arrivals += 1;
        let arrival = self.arrivals;
        self.change(&dag_id, |dag| {
            dag.place = (dag.place.0 + 1, arrival);
            dag.runs.pop_front();
            dag.runs.extend(has_more.then_some(key));
        });
        Some(launch)
    }

    pub fn finish(&mut self, dag_id: &DagId) {
        self.running -= 1;
        self.change(dag_id, |dag| dag.place.0 -= 1);
    }

    /// Keeps `order` in step with a change to one DAG.
    fn change(&mut self, dag_id: &DagId, change: impl FnOnce(&mut Dag)) {
        let dag = self.dags.entry(dag_id.clone()).or_insert_with(|| {
            self.arrivals += 1;
            Dag { place: (0, self.arrivals), runs: VecDeque::new() }
        });
        self.order.remove(&dag.place);
        change(dag);
        if !dag.runs.is_empty() {
            self.order.insert(dag.place, dag_id.clone());
        } else if dag.place.0 == 0 {
            self.dags.remove(dag_id);
        }
    }
}

#[cfg(test)]
pub mod tests {
    use leeward_core::turn::RunInfo;

    use super::*;

    pub fn launch(dag_id: &str, run: &str, turn: TurnId) -> Launch {
        Launch {
            run: RunInfo { dag_id: dag_id.into(), key: run.into(), ..RunInfo::default() },
            turn,
            ..Launch::default()
        }
    }

    fn start(line: &mut Line, count: usize) -> Vec<String> {
        let launches = std::iter::from_fn(|| line.start()).take(count);
        launches.map(|launch| format!("{}{}", launch.run.key, launch.turn)).collect()
    }

    #[test]
    fn the_runs_of_a_dag_take_turns_and_repeats_are_dropped() {
        let mut line = Line::default();
        for (run, turn) in [("a", 1), ("a", 2), ("a", 1), ("a", 3), ("b", 1), ("b", 2)] {
            line.push(launch("dag", run, turn));
        }
        assert_eq!(start(&mut line, 9), ["a1", "b1", "a2", "b2", "a3"]);
        (0..5).for_each(|_| line.finish(&"dag".into()));
        assert!(line.dags.is_empty() && line.order.is_empty() && line.runs.is_empty());
    }

    #[test]
    fn the_dag_with_the_fewest_running_goes_first() {
        let mut line = Line::default();
        (1..=100).for_each(|turn| line.push(launch("huge", "h", turn)));
        assert_eq!(start(&mut line, 3), ["h1", "h2", "h3"]);
        assert!(!line.others_wait(&"h".into()));

        (1..=4).for_each(|turn| line.push(launch("small", "s", turn)));
        assert!(line.others_wait(&"h".into()));
        line.finish(&"huge".into());
        assert_eq!(start(&mut line, 5), ["s1", "s2", "h4", "s3", "h5"]);
    }
}
