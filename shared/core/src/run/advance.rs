//! Moves tasks on when their upstream tasks end: trigger rules, branches and the expansion of maps.

use std::collections::BTreeSet;

use super::index::Place;
use super::rules::{Ruling, Tally, rule_on};
use super::{Run, xcom};
use crate::ids::{TaskId, TaskIndex, UNMAPPED};
use crate::limits;
use crate::model::{Body, Graph, Role};
use crate::state::TaskState;
use crate::time::Time;
use crate::turn::Steer;

impl Run {
    /// Rules ask only whether any upstream instance is in a state, and whether all have ended. So most
    /// instances of a wide map end without a look at the tasks after it.
    pub(super) fn stir_after(&mut self, (task, map_index): Place, state: TaskState) {
        let graph = self.graph().clone();
        let tally = self.tally(task);
        let matters = tally.count(state) == 1 || tally.unfinished() == 0;
        for &next in graph.downstream(task).iter().chain(graph.guarded(task)) {
            if graph.in_step(task, next) && map_index != UNMAPPED {
                self.stirred.insert((next, Some(map_index)));
            } else if matters {
                self.stirred.insert((next, None));
            }
        }
    }

    pub(super) fn stir_all(&mut self) {
        self.stirred.extend((0..self.graph().len()).map(|task| (task, None)));
    }

    pub(super) fn advance(&mut self, now: Time) {
        while let Some((task, map_index)) = self.stirred.pop_first() {
            if self.tally(task).count(TaskState::None) == 0 {
                continue;
            }
            let live = self.live(task);
            match map_index {
                Some(map_index) if live.contains(&map_index) => self.consider((task, map_index), now),
                Some(_) if live.start != UNMAPPED => {}
                // Outside a mapped group, one ruling holds for every instance.
                _ if self.graph().mapped_group(task).is_none()
                    && self.ruling((task, live.start)) == Ruling::Wait => {}
                _ if live.start == UNMAPPED => self.consider((task, UNMAPPED), now),
                _ => live.for_each(|map_index| self.consider((task, map_index), now)),
            }
        }
    }

    fn consider(&mut self, place: Place, now: Time) {
        if self.at(place).state != TaskState::None {
            return;
        }
        let (task, map_index) = place;
        let graph = self.graph().clone();
        let unexpanded = map_index == UNMAPPED && graph.length(task).is_some();
        if unexpanded && let Some(width) = self.width_of_group(task) {
            return self.expand(task, width as usize, now);
        }
        let ruling = self.ruling(place);
        if ruling != Ruling::Wait
            && let Some(branch) = self.skipped_by(place)
        {
            return self.conclude(place, TaskState::Skipped, Some(format!("'{branch}' skipped it")), now);
        }
        match ruling {
            Ruling::Wait => {}
            Ruling::End(state) => self.conclude(place, state, None, now),
            Ruling::Run if !self.past_allows(task) => {}
            Ruling::Run if unexpanded => self.expand_if_known(task, now),
            Ruling::Run if graph.task(task).body == Body::Empty => self.pass_through(place, now),
            Ruling::Run => self.edit(place, |instance| instance.state = TaskState::Scheduled),
        }
    }

    /// How `other` stands, as far as it matters to the instance at `place`.
    pub(super) fn standing(&self, (task, map_index): Place, other: TaskIndex) -> Tally {
        let live = self.live(other);
        if !self.graph().in_step(task, other) || map_index == UNMAPPED || live.start == UNMAPPED {
            self.tally(other)
        } else if live.contains(&map_index) {
            Tally::of(self.at((other, map_index)).state, 1)
        } else {
            Tally::of(TaskState::Skipped, 1)
        }
    }

    fn ruling(&self, place: Place) -> Ruling {
        let (graph, task) = (self.graph(), place.0);
        let sum = |tasks: &[TaskIndex], wanted: &dyn Fn(TaskIndex) -> bool| -> Tally {
            tasks.iter().filter(|&&other| wanted(other)).map(|&other| self.standing(place, other)).collect()
        };
        let is_teardown = graph.task(task).role.is_teardown();
        let guards = || sum(graph.guards(task), &|_| true);
        let setups = if is_teardown { Tally::default() } else { guards() };
        if setups.failures() > 0 {
            return Ruling::End(TaskState::UpstreamFailed);
        }
        if setups.count(TaskState::Skipped) > 0 {
            return Ruling::End(TaskState::Skipped);
        }
        let mut upstream = self.index().upstream[task];
        if graph.mapped_group(task).is_some() {
            upstream += sum(graph.upstream(task), &|other| graph.in_step(task, other));
        }
        let direct_setups = || sum(graph.upstream(task), &|other| graph.task(other).role == Role::Setup);
        match rule_on(graph.task(task).trigger_rule, upstream, direct_setups) {
            Ruling::Run if guards().unfinished() > 0 => Ruling::Wait,
            ruling => ruling,
        }
    }

    /// A cleared task stays skipped for as long as the branch that skipped it stands.
    fn skipped_by(&self, (task, map_index): Place) -> Option<TaskId> {
        let graph = self.graph();
        let skips = |&&other: &&TaskIndex| {
            let branch = self.at((other, if graph.in_step(task, other) { map_index } else { UNMAPPED }));
            branch.state == TaskState::Success
                && branch.skips.binary_search(&graph.task(task).task_id).is_ok()
        };
        graph.upstream(task).iter().find(skips).map(|&other| graph.task(other).task_id.clone())
    }

    fn pass_through(&mut self, place: Place, now: Time) {
        self.edit(place, |instance| {
            instance.try_number += 1;
            instance.started_at = Some(now);
        });
        self.conclude(place, TaskState::Success, None, now);
        self.emit(place, Vec::new(), now);
    }

    /// The width of an expanded task that this one follows in the same mapped group.
    fn width_of_group(&self, task: TaskIndex) -> Option<u32> {
        let graph = self.graph();
        graph.mapped_group(task)?;
        let in_step = graph.upstream(task).iter().filter(|&&other| graph.in_step(task, other));
        in_step.filter_map(|&other| self.record(other).width).next()
    }

    /// Maps whose lengths are written in the file are expanded from the start.
    pub(super) fn expand_literals(&mut self, now: Time) {
        let graph = self.graph().clone();
        for task in 0..graph.len() {
            if let Some(width) = graph.length(task).and_then(|length| length.resolve(&|_, _| None)) {
                self.expand(task, width, now);
            }
        }
    }

    fn expand_if_known(&mut self, task: TaskIndex, now: Time) {
        let graph = self.graph().clone();
        let Some(length) = graph.length(task) else { return };
        let sources = length.sources().into_iter().filter_map(|(source, _)| graph.index_of(source));
        let standing: Tally = sources.map(|source| self.tally(source)).collect();
        if standing.unfinished() > 0 {
            return;
        }
        let width = length.resolve(&|source, key| {
            let source = graph.index_of(source)?;
            if graph.length(source).is_none() {
                return xcom(self.at((source, UNMAPPED)), key)?.length;
            }
            let pushed =
                self.instances_of(source).filter(|(_, instance)| xcom(instance, key).is_some()).count();
            (pushed > 0 || self.tally(source).failures() == 0).then_some(pushed)
        });
        let (state, reason) = match width {
            Some(width) if width <= limits::MAP_LENGTH => return self.expand(task, width, now),
            Some(width) => (TaskState::Failed, too_wide(width)),
            None if standing.failures() == 0 && standing.count(TaskState::Skipped) > 0 => {
                (TaskState::Skipped, "the task that it maps over was skipped".to_owned())
            }
            None => (TaskState::UpstreamFailed, "the task that it maps over gave no list".to_owned()),
        };
        self.conclude((task, UNMAPPED), state, Some(reason), now);
    }

    /// A mapped group is expanded as a whole.
    fn expand(&mut self, task: TaskIndex, width: usize, now: Time) {
        let graph = self.graph().clone();
        if self.record(task).width.is_some() {
            return;
        }
        let members =
            graph.mapped_group(task).map_or_else(|| vec![task], |group| graph.members(&group.group_id));
        for member in members {
            let placeholder = self.at((member, UNMAPPED)).clone();
            if self.record(member).width.is_some() || (width == 0 && placeholder.state.is_finished()) {
                continue;
            }
            if width == 0 {
                let reason = Some("there was nothing to map over".to_owned());
                self.conclude((member, UNMAPPED), TaskState::Skipped, reason, now);
                continue;
            }
            self.set_width(member, Some(width as u32));
            if placeholder.state.is_finished() {
                for map_index in self.live(member) {
                    self.conclude((member, map_index), placeholder.state, placeholder.reason.clone(), now);
                }
            }
        }
    }

    /// Skips the tasks that a branch or a short circuit has ruled out.
    pub(super) fn steer(&mut self, (task, map_index): Place, targets: BTreeSet<TaskIndex>, now: Time) {
        let graph = self.graph().clone();
        let reason = format!("'{}' skipped it", graph.task(task).task_id);
        // One instance of a map speaks only for its own index.
        let targets =
            targets.into_iter().filter(|&target| map_index == UNMAPPED || graph.in_step(task, target));
        let mut skips = Vec::new();
        for target in targets.filter(|&target| !graph.task(target).role.is_teardown()) {
            for index in self.live(target).filter(|&index| map_index == UNMAPPED || index == map_index) {
                if self.at((target, index)).state == TaskState::None {
                    self.conclude((target, index), TaskState::Skipped, Some(reason.clone()), now);
                }
            }
            if graph.upstream(target).contains(&task) {
                skips.push(graph.task(target).task_id.clone());
            }
        }
        skips.sort();
        self.edit((task, map_index), |instance| instance.skips = skips);
    }
}

pub(super) fn too_wide(width: usize) -> String {
    format!("a map of {width} items is past the limit of {}", limits::MAP_LENGTH)
}

/// The tasks to skip, or what is wrong with the choice.
pub(super) fn targets(graph: &Graph, task: TaskIndex, steer: &Steer) -> Result<BTreeSet<TaskIndex>, String> {
    let find = |name: &str| match graph.index_of(name) {
        Some(found) => Ok(vec![found]),
        None => Some(graph.members(name))
            .filter(|members| !members.is_empty())
            .ok_or_else(|| format!("it chose '{name}', which is no task or group of this DAG")),
    };
    let all = |names: &mut dyn Iterator<Item = &str>| -> Result<BTreeSet<TaskIndex>, String> {
        Ok(names.map(find).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    };
    let direct = graph.downstream(task).iter().copied();
    Ok(match steer {
        Steer::SkipDirect => direct.collect(),
        Steer::SkipAll => graph.reach([task], Graph::downstream),
        Steer::Skip(names) => all(&mut names.iter().map(TaskId::as_str))?,
        Steer::Follow(names) => {
            let mut followed = all(&mut names.iter().map(String::as_str))?;
            followed.extend(graph.reach(followed.clone(), Graph::downstream));
            direct.filter(|next| !followed.contains(next)).collect()
        }
    })
}
