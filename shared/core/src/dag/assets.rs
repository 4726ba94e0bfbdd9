//! Makes a run when the assets that the DAG waits for have been updated.

use std::collections::BTreeSet;

use super::{Dag, Reprocess};
use crate::ids::{AssetName, digest};
use crate::json::Json;
use crate::machine::Lane;
use crate::model::Flavor;
use crate::schedule::Interval;
use crate::state::RunType;
use crate::time::{Span, Time, isoformat};
use crate::turn::AssetEvent;

/// To tell repeats, the ids of the last so many events are kept, and of all those younger than a day.
const REMEMBERED: usize = 1000;
const REMEMBERED_FOR: Span = Span::seconds(86_400);
/// A run's events ride in each of its launches. Those that do not fit are left for the next run.
const EVENT_BYTES: usize = 256 * 1024;

impl AssetEvent {
    /// The names that a DAG's condition may know its asset by.
    pub fn names(&self) -> BTreeSet<AssetName> {
        let uri = Some(self.uri.as_str()).filter(|uri| !uri.is_empty()).map(AssetName::from);
        self.aliases.iter().cloned().chain([self.asset.clone()]).chain(uri).collect()
    }
}

impl Dag {
    /// The events that have not started a run yet, oldest first.
    pub fn queued_events(&self) -> impl Iterator<Item = &AssetEvent> {
        self.events.values()
    }

    /// Drops the queued events of one asset, or all of them, and gives their number.
    pub fn drop_queued_events(&mut self, asset: Option<&AssetName>) -> usize {
        self.events.extract(|_, event| asset.is_none_or(|asset| event.names().contains(asset))).len()
    }

    pub(super) fn updated(&mut self, event: AssetEvent, now: Time) {
        let key = (event.at, event.id);
        let names = event.names();
        let awaited =
            self.card.assets.iter().flat_map(|all| all.assets()).any(|asset| names.contains(&asset.name));
        if !awaited || self.events_seen.contains_key(&key) || Some(event.at) <= self.cursor.events_forgotten {
            return;
        }
        self.events_seen.insert(key, ());
        while self.events_seen.len() > REMEMBERED
            && let Some(&oldest) = self.events_seen.keys().next().filter(|(at, _)| *at + REMEMBERED_FOR < now)
        {
            self.events_seen.remove(&oldest);
            self.cursor.edit().events_forgotten = Some(oldest.0);
        }
        // As in Airflow, what happens while a DAG is paused does not count.
        if !self.is_active() {
            return;
        }
        match event.lineage.as_ref().map_or(Ok(()), |lineage| lineage.allows(&self.card.dag_id)) {
            Ok(()) => self.events.insert(key, event),
            Err(reason) => self.alert("runaway_stopped", reason),
        }
    }

    pub(super) fn updated_assets(&self) -> BTreeSet<AssetName> {
        self.events.values().flat_map(AssetEvent::names).collect()
    }

    pub(super) fn follow_assets(&mut self, now: Time) {
        if self.events.is_empty() || !self.is_active() || self.room_to_create(Lane::Normal) == 0 {
            return;
        }
        let updated = self.updated_assets();
        if !self.card.assets.as_ref().is_some_and(|condition| condition.holds(&|name| updated.contains(name)))
        {
            return;
        }
        let (mut named, mut bytes) = (BTreeSet::new(), 0);
        let taken = self.events.extract(|_, event| {
            bytes += Json::of(event).text().len();
            named.insert(event.names()) || bytes <= EVENT_BYTES
        });
        let mut events: Vec<_> = taken.into_iter().map(|(_, event)| event).collect();
        let mut run = self.new_run(RunType::AssetTriggered, "asset", now);
        run.lineage =
            events.iter_mut().filter_map(|event| event.lineage.take()).max_by_key(|it| it.dags.len());
        if self.card.airflow == Flavor::V2 {
            // Airflow 2 gives such a run a logical date, and no two runs may share one.
            let date = self.cursor.last_asset_run.map_or(now, |last| now.max(last + Span::from(1e-6)));
            self.cursor.edit().last_asset_run = Some(date);
            let periods = events.iter().map(|event| {
                let source = event.source.as_ref().and_then(|source| source.interval);
                source.unwrap_or(Interval { start: event.at, end: event.at })
            });
            run.interval =
                periods.reduce(|a, b| Interval { start: a.start.min(b.start), end: a.end.max(b.end) });
            run.logical_date = Some(date);
            run.run_id = format!("dataset_triggered__{}", isoformat(date)).into();
        } else {
            run.run_id =
                format!("asset_triggered__{}_{:08x}", isoformat(now), digest(&[&run.key]) as u32).into();
        }
        run.asset_events = events;
        self.create(run, Reprocess::None);
    }
}
