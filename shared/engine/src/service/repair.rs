//! Changes that users make to a run.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use leeward_core::ids::{MapIndex, RunKey, TaskId, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::run::{Clear, InstanceKey, Run, Selection};
use leeward_core::state::{RunState, TaskState};
use leeward_core::time::Time;
use serde::Serialize;
use serde_json::Value;

use super::check_params;
use super::runs::{gone, is_alive};
use crate::keys::Address;
use crate::{Engine, Error, Result};

#[derive(Clone, Debug, Default)]
pub struct ClearRequest {
    pub selection: Selection,
    /// Go on with the DAG as it is now, and not as it was when the run began.
    pub on_latest: bool,
    /// Replaces the run's `conf`.
    pub conf: Option<Json>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct ApprovalAnswer {
    pub chosen_options: Vec<String>,
    pub params_input: Json,
    pub responded_by: String,
    pub responded_at: Time,
}

impl Engine {
    async fn change_run<T>(
        &self,
        key: &RunKey,
        mut change: impl FnMut(&mut Run, Time) -> Result<T> + Send,
    ) -> Result<T> {
        let decide = |run: &mut Run, now| if is_alive(run) { change(run, now) } else { Err(gone()) };
        self.command(&Address::Run(key.clone()), decide).await
    }

    /// Gives the instances that were cleared, or would be.
    pub async fn clear(&self, key: &RunKey, request: ClearRequest) -> Result<Vec<InstanceKey>> {
        let ClearRequest { selection, on_latest, conf, dry_run } = request;
        let (dag_id, mut graph) =
            self.read_run_by_key(key, |run| (run.info().dag_id.clone(), run.graph().clone())).await?;
        let mut release = None;
        if on_latest {
            let (dag, latest) = self.dag_with_graph(&dag_id).await?;
            (release, graph) = (Some((dag.release, latest.clone())), latest);
        }
        if conf.is_some() {
            check_params(&graph.def.params, conf.as_ref())?;
        }
        if dry_run {
            return self.read_run_by_key(key, |run| run.select_to_clear(&selection)).await;
        }
        let clear = Clear { selection, release, conf, ..Clear::default() };
        self.change_run(key, |run, now| Ok(run.clear(clear.clone(), now))).await
    }

    /// Gives the instances that were marked, or would be. Any that are running are stopped.
    pub async fn mark(
        &self,
        key: &RunKey,
        selection: &Selection,
        state: TaskState,
        dry_run: bool,
    ) -> Result<Vec<InstanceKey>> {
        if dry_run {
            return self.read_run_by_key(key, |run| run.select_to_mark(selection, state)).await;
        }
        self.change_run(key, |run, now| Ok(run.mark(selection, state, now)?)).await
    }

    pub async fn mark_run(&self, key: &RunKey, state: RunState) -> Result<()> {
        self.change_run(key, |run, now| Ok(run.mark_run(state, now)?)).await
    }

    /// On one task instance or, given none, on the run.
    pub async fn set_note(
        &self,
        key: &RunKey,
        instance: Option<&InstanceKey>,
        note: Option<String>,
    ) -> Result<()> {
        if note.as_ref().is_some_and(|note| note.chars().count() > 1000) {
            return Err(Error::Invalid("a note can have at most 1000 characters".to_owned()));
        }
        let change = |run: &mut Run, now| match instance {
            Some(instance) => Ok(run.set_task_note(instance, note.clone())?),
            None => {
                run.set_note(note.clone(), now);
                Ok(())
            }
        };
        self.change_run(key, change).await
    }

    /// Sets an XCom or, given no value, deletes it.
    pub async fn set_xcom(
        &self,
        key: &RunKey,
        instance: &InstanceKey,
        name: &str,
        value: Option<Json>,
    ) -> Result<()> {
        let xcom = match value {
            Some(value) => Some(self.store_xcom(key, name.to_owned(), value, instance.1 != UNMAPPED).await?),
            None => None,
        };
        self.change_run(key, |run, _| Ok(run.set_xcom(instance, name, xcom.clone())?)).await
    }

    /// Stops whatever it is running. Its id and its logical date are free again at once.
    pub async fn delete_run_by_key(&self, key: RunKey) -> Result<()> {
        let decide = |run: &mut Run, now| {
            if is_alive(run) {
                run.delete(now);
            }
            Ok(())
        };
        self.command(&Address::Run(key), decide).await
    }

    pub async fn answer_approval(
        &self,
        key: &RunKey,
        instance: &InstanceKey,
        answer: ApprovalAnswer,
    ) -> Result<()> {
        let change = |run: &mut Run, _| {
            let asked =
                run.instance(&instance.0, instance.1).and_then(|instance| instance.approval.as_deref());
            let asked =
                asked.ok_or_else(|| Error::NotFound(format!("task '{}' has asked nothing", instance.0)))?;
            let chosen = &answer.chosen_options;
            if !asked.users.is_empty() && !asked.users.contains(&answer.responded_by) {
                return Err(Error::Invalid(format!(
                    "only these users may answer: {}",
                    asked.users.join(", ")
                )));
            }
            if chosen.is_empty()
                || (chosen.len() > 1 && !asked.multiple)
                || !chosen.iter().all(|it| asked.options.contains(it))
            {
                let count = if asked.multiple { "one or more" } else { "one" };
                return Err(Error::Invalid(format!(
                    "chosen_options must be {count} of {}",
                    Value::from(asked.options.clone())
                )));
            }
            check_params(&asked.params, Some(&answer.params_input))?;
            Ok(run.answer_approval(instance, Json::of(&answer))?)
        };
        self.change_run(key, change).await
    }

    /// The runner's masks know a token by this form.
    pub(crate) fn signal_token(&self, run: &RunKey, task_id: &TaskId, map_index: MapIndex) -> String {
        let subject = URL_SAFE_NO_PAD.encode(Json::of(&(run, task_id, map_index)).text());
        format!("{subject}.{}", self.vault().sign(&subject).to_hex())
    }

    /// Delivers an outside callback to the task that the token was made for.
    pub async fn signal(&self, token: &str, payload: Json) -> Result<()> {
        if payload.text().len() > leeward_core::limits::CONF_BYTES {
            return Err(Error::Invalid("a callback's payload is limited to 256 KiB".to_owned()));
        }
        let read = || {
            let (subject, signature) = token.split_once('.')?;
            // Hashes compare in constant time.
            (blake3::Hash::from_hex(signature).ok()? == self.vault().sign(subject)).then_some(())?;
            serde_json::from_slice::<(RunKey, TaskId, MapIndex)>(&URL_SAFE_NO_PAD.decode(subject).ok()?).ok()
        };
        let (run, task_id, map_index) =
            read().ok_or_else(|| Error::NotFound("no task has this token".to_owned()))?;
        self.change_run(&run, |run, _| Ok(run.signal(&(task_id.clone(), map_index), payload.clone())?)).await
    }
}
