//! The names that Airflow gives a template.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use chrono::TimeDelta;
use leeward_core::json::Json;
use leeward_core::model::{Flavor, TaskDef};
use leeward_core::state::RunType;
use leeward_core::time::Time;
use leeward_core::turn::RunInfo;
use tokio::runtime::Handle;

use super::dates::Moment;
use super::fault::{Result, needs_python, wrong};
use super::value::{Arguments, Entries, Key, Shape, Value};
use super::{Scene, functions, json};
use crate::suggest;

const OBJECTS: &str =
    "dag task ti dag_run var conn macros range dict namespace outputs callback_url callback_token";
const OF_THE_RUN: &str =
    "params run_id task_instance task_instance_key_str prev_start_date_success prev_end_date_success";
const OF_THE_DATE: &str = "ds ds_nodash ts ts_nodash ts_nodash_with_tz logical_date data_interval_start \
    data_interval_end prev_data_interval_start_success prev_data_interval_end_success";
const OF_AIRFLOW_2: &str = "execution_date next_execution_date prev_execution_date next_ds next_ds_nodash prev_ds \
    prev_ds_nodash yesterday_ds yesterday_ds_nodash tomorrow_ds tomorrow_ds_nodash prev_execution_date_success conf";
const PYTHON_ONLY: &str = "inlets outlets inlet_events outlet_events triggering_asset_events \
    triggering_dataset_events map_index_template expanded_ti_count test_mode task_reschedule_count partition_key \
    partition_date task_state_store asset_state_store cycler joiner lipsum self caller varargs kwargs";

fn among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

/// Why a name is undefined, if it is so in every run.
pub fn unknown(name: &str, is_airflow_2: bool) -> Option<String> {
    let usual = [OBJECTS, OF_THE_RUN, OF_THE_DATE];
    let reason = match name {
        "item" => ": it needs `expand: {item: ...}`".into(),
        "response" => ": only a `check` has it".into(),
        "conf" if !is_airflow_2 => "; did you mean 'dag_run.conf'?".into(),
        _ if among(OF_AIRFLOW_2, name) => (!is_airflow_2).then_some(": only Airflow 2 has it")?.into(),
        _ if among(PYTHON_ONLY, name) || usual.iter().any(|names| among(names, name)) => return None,
        _ => suggest::hint(name, usual.into_iter().flat_map(str::split_whitespace)),
    };
    Some(format!("'{name}' is undefined{reason}"))
}

pub struct Context {
    pub scene: Scene,
    pub runtime: Handle,
    /// How long the store has kept the current template waiting.
    pub waited: Cell<Duration>,
    remembered: RefCell<HashMap<String, Value>>,
}

impl Context {
    pub fn new(scene: Scene, runtime: Handle) -> Self {
        Self { scene, runtime, waited: Cell::default(), remembered: RefCell::default() }
    }

    pub fn run(&self) -> &RunInfo {
        &self.scene.launch.run
    }

    pub fn task(&self) -> &TaskDef {
        self.scene.graph.task(self.scene.task)
    }

    pub fn is_airflow_2(&self) -> bool {
        self.scene.graph.def.airflow == Flavor::V2
    }

    /// So that a name in a loop is read and parsed once.
    pub fn remember(&self, name: &str, find: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if let Some(value) = self.remembered.borrow().get(name) {
            return Ok(value.clone());
        }
        let value = find()?;
        self.remembered.borrow_mut().insert(name.into(), value.clone());
        Ok(value)
    }

    pub fn variable(&self, name: &str) -> Result<Value> {
        self.remember(name, || self.find(name))
    }

    fn find(&self, name: &str) -> Result<Value> {
        let run = self.run();
        match (name, &self.scene.item, unknown(name, self.is_airflow_2())) {
            ("item", Some(item), _) => return json::read_xcom(item),
            ("response", ..) if self.scene.response.is_some() => return Ok(Value::Named(name.into())),
            (.., Some(why)) => return Ok(Value::undefined(why)),
            _ => {}
        }
        Ok(match name {
            "task_instance" => Value::Named("ti".into()),
            "run_id" => run.run_id.as_str().into(),
            "params" => self.params()?,
            "task_instance_key_str" => {
                let date = run.logical_date.map(|date| Moment::utc(date, true).stamp("ds_nodash"));
                format!("{}__{}__{}", run.dag_id, self.task().task_id, date.as_deref().unwrap_or(&run.run_id))
                    .into()
            }
            "prev_start_date_success" | "prev_end_date_success" | "prev_execution_date_success" => {
                self.previous_success(name)?
            }
            _ if among(OBJECTS, name) => Value::Named(name.into()),
            _ if among(PYTHON_ONLY, name) || name == "conf" => needs_python!("'{name}'"),
            _ => match run.logical_date {
                Some(date) => self.dated(name, date)?,
                None => Value::undefined(format!("'{name}' is undefined: this run has no logical date")),
            },
        })
    }

    fn dated(&self, name: &str, date: Time) -> Result<Value> {
        let (run, timetable) = (self.run(), &self.scene.graph.def.timetable);
        let by_hand = run.run_type == RunType::Manual;
        let (time, form) = match name.split_once('_') {
            _ if name.ends_with("_success") => return self.previous_success(name),
            Some(("next" | "prev", form)) if by_hand => (Some(date), form),
            Some(("next", form)) => (timetable.following(date), form),
            Some(("prev", form)) => (timetable.previous(date), form),
            Some(("yesterday", form)) => (Some(date - TimeDelta::days(1)), form),
            Some(("tomorrow", form)) => (Some(date + TimeDelta::days(1)), form),
            Some((_, "interval_start")) => (run.interval.map(|interval| interval.start), name),
            Some((_, "interval_end")) => (run.interval.map(|interval| interval.end), name),
            _ => (Some(date), name),
        };
        Ok(match time.map(|time| Moment::utc(time, true)) {
            Some(moment) if form.starts_with("ds") || form.starts_with("ts") => moment.stamp(form).into(),
            None if !name.starts_with("data") => Value::LazyNone,
            moment => moment.into(),
        })
    }

    fn object(source: Option<&Json>) -> Result<Entries> {
        Ok(match source.map(|source| json::parse(source.text())).transpose()? {
            Some(Value::Dict(inner)) => inner.items.clone(),
            _ => Entries::new(),
        })
    }

    fn params(&self) -> Result<Value> {
        let mut params = Entries::new();
        for param in self.scene.graph.def.params.iter().filter(|param| !param.required) {
            params.insert(param.name.as_str().into(), json::parse(param.value.text())?);
        }
        params.extend(Self::object(self.task().details.get("params"))?);
        params.extend(Self::object(self.run().conf.as_ref())?);
        Value::dict(params.into_iter().map(Ok))
    }

    pub fn attribute(&self, owner: &str, name: &str) -> Result<Value> {
        let (run, dag, task) = (self.run(), &self.scene.graph.def, self.task());
        let attempt = self.scene.launch.task.as_ref();
        let plain = |time: Option<Time>| time.map(|time| Moment::utc(time, false)).into();
        let old = self.is_airflow_2();
        Ok(match (owner, name) {
            ("var", "value" | "json")
            | ("macros", "datetime" | "json" | "time" | "dateutil" | "timedelta")
            | ("macros.dateutil", "relativedelta") => Value::Named(format!("{owner}.{name}").into()),
            ("var.value" | "var.json", _) => self.stored_variable(owner, name, None)?,
            ("conn", _) => self.connection(name, None)?,
            ("outputs", _) => self.output(name)?,
            ("response", _) => self.response(name)?,
            ("dag" | "task" | "ti" | "dag_run", "dag_id") => run.dag_id.as_str().into(),
            ("ti" | "dag_run", "run_id") => run.run_id.as_str().into(),
            ("task" | "ti", "task_id") => task.task_id.as_str().into(),
            ("ti", "task") => Value::Named("task".into()),
            ("task", "dag") => Value::Named("dag".into()),
            ("ti", "try_number") => attempt.map(|attempt| attempt.try_number).into(),
            ("ti", "max_tries") => attempt.map(|attempt| attempt.max_tries).into(),
            ("ti", "map_index") => attempt.map(|attempt| attempt.map_index).into(),
            ("task", "owner") => task.owner.as_deref().unwrap_or("airflow").into(),
            ("task", "retries") => task.retry.retries.into(),
            ("dag", "timezone") => Value::Zone(dag.timetable.timezone),
            ("dag", "description") => dag.description.as_deref().into(),
            ("dag", "catchup") => dag.timetable.catchup.into(),
            ("dag_run", "conf") => self.remember("dag_run.conf", || {
                Value::dict(Self::object(run.conf.as_ref())?.into_iter().map(Ok))
            })?,
            ("dag_run", "logical_date") => plain(run.logical_date),
            ("dag_run" | "ti", "execution_date") if old => plain(run.logical_date),
            ("dag_run", "data_interval_start") => plain(run.interval.map(|interval| interval.start)),
            ("dag_run", "data_interval_end") => plain(run.interval.map(|interval| interval.end)),
            ("dag_run", "start_date") => plain(self.scene.launch.run_started_at),
            ("dag_run", "run_after") if old => {
                Value::undefined("only Airflow 3 has dag_run.run_after".into())
            }
            ("dag_run", "run_after") => plain(Some(run.run_after)),
            ("dag_run", "external_trigger") if old => (run.run_type == RunType::Manual).into(),
            ("dag_run", "run_type") if old => run.run_type.to_string().replace("asset", "dataset").into(),
            ("dag_run", "run_type") => Value::Member { class: "DagRunType", value: run.run_type.into() },
            _ => needs_python!("{owner}.{name}"),
        })
    }

    fn response(&self, name: &str) -> Result<Value> {
        let Some(response) = &self.scene.response else { wrong!("there is no response yet") };
        Ok(match name {
            "status_code" => u32::from(response.status).into(),
            "ok" => (response.status < 400).into(),
            "text" => self.remember("response.text", || Ok(response.text.as_str().into()))?,
            "json" => self.remember("response.json", || json::parse(&response.text))?,
            "headers" => {
                let pairs = response.headers.iter();
                Value::dict(pairs.map(|(name, value)| Ok((Key::from(name.as_str()), value.as_str().into()))))?
            }
            _ => wrong!("a response has status_code, ok, text, json() and headers, but no {name}"),
        })
    }

    pub fn call(&self, function: &str, arguments: Arguments) -> Result<Value> {
        match function {
            "ti.xcom_pull" => self.xcom_pull(arguments),
            "response.json" => self.response("json"),
            "callback_url" | "callback_token" => self.callback(function, arguments),
            "var.value.get" | "var.json.get" | "conn.get" => {
                let [key, default] = arguments.bind(["key", "default"])?;
                let (key, owner) = (Value::from(key), function.trim_end_matches(".get"));
                // With no default, Airflow 2 fails, and Airflow 3 has given several things over its releases.
                let default = default.or((owner == "conn").then_some(Value::None));
                match owner {
                    "conn" => self.connection(key.text()?, default),
                    _ => self.stored_variable(owner, key.text()?, default),
                }
            }
            _ => functions::call(function, arguments),
        }
    }

    /// A list of XComs, which Airflow 2 gives lazily.
    pub fn xcom_list(&self, values: Vec<Value>) -> Result<Value> {
        Value::of(if self.is_airflow_2() { Shape::View } else { Shape::List }, values)
    }
}
