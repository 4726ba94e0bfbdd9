//! What a template reads from the engine: Variables, Connections, XComs and earlier runs.

use std::time::Instant;

use leeward_core::ids::{TaskId, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::state::RunState;
use leeward_core::time::Span;
use leeward_core::turn::RETURN_VALUE;
use leeward_engine::runner::{RunQuery, XcomQuery, XcomRow};

use super::context::Context;
use super::dates::Moment;
use super::fault::{Fault, Result, needs_python, wrong};
use super::json;
use super::value::{Arguments, Value, flag, given, int_or};

impl Context {
    fn wait<T>(&self, answer: impl Future<Output = anyhow::Result<T>>) -> Result<T> {
        let started = Instant::now();
        let answer = self.runtime.block_on(answer);
        self.waited.set(self.waited.get() + started.elapsed());
        Ok(answer?)
    }

    pub fn stored_variable(&self, owner: &str, key: &str, default: Option<Value>) -> Result<Value> {
        let found = self.remember(&format!("{owner}.{key}"), || {
            match self.wait(self.scene.secrets.variable(key))? {
                None => Ok(Value::Omitted),
                Some(text) if owner == "var.value" => Ok(text.into()),
                Some(text) => json::parse(&text).map_err(|fault| match fault {
                    Fault::Wrong(problem) => Fault::Wrong(format!("Variable '{key}' is {problem}")),
                    other => other,
                }),
            }
        })?;
        match found {
            Value::Omitted => default.map_or_else(|| wrong!("there is no Variable '{key}'"), Ok),
            found => Ok(found),
        }
    }

    pub fn connection(&self, id: &str, default: Option<Value>) -> Result<Value> {
        let found = self.remember(&format!("conn.{id}"), || {
            let Some(connection) = self.wait(self.scene.secrets.connection(id))? else {
                return Ok(Value::None);
            };
            let extra = json::parse(Json::of(&connection.extra_fields()).text())?;
            let texts = [
                ("conn_id", Some(connection.conn_id)),
                ("conn_type", connection.conn_type),
                ("description", connection.description),
                ("host", connection.host),
                ("login", connection.login),
                ("password", connection.password),
                ("schema", connection.schema),
                ("extra", connection.extra),
            ];
            let others = [("port", connection.port.into()), ("extra_dejson", extra)];
            Value::record(
                "Connection",
                texts.into_iter().map(|(name, text)| (name, text.into())).chain(others),
            )
        })?;
        match found {
            Value::None => default.map_or_else(|| wrong!("there is no Connection '{id}'"), Ok),
            found => Ok(found),
        }
    }

    pub fn previous_success(&self, name: &str) -> Result<Value> {
        let run = self.run();
        let mut earlier = None;
        if let Some((host, date)) = self.scene.host.as_ref().zip(run.logical_date) {
            let query = RunQuery {
                dag_id: Some(run.dag_id.clone()),
                states: vec![RunState::Success],
                logical_to: Some(date - Span::from(1e-6)),
                limit: Some(1),
                ..RunQuery::default()
            };
            earlier = self.wait(host.runs(query))?.pop();
        }
        let time = earlier.and_then(|earlier| match name {
            "prev_start_date_success" => earlier.started_at,
            "prev_end_date_success" => earlier.ended_at,
            "prev_data_interval_start_success" => Some(earlier.info.interval?.start),
            "prev_data_interval_end_success" => Some(earlier.info.interval?.end),
            _ => earlier.info.logical_date,
        });
        let lazy = !self.is_airflow_2() || name == "prev_execution_date_success";
        Ok(time
            .map_or(if lazy { Value::LazyNone } else { Value::None }, |time| Moment::utc(time, true).into()))
    }

    fn rows(&self, query: XcomQuery) -> Result<Vec<XcomRow>> {
        self.scene.host.as_ref().map_or(Ok(Vec::new()), |host| self.wait(host.xcoms(query)))
    }

    pub fn output(&self, task_id: &str) -> Result<Value> {
        self.remember(&format!("outputs.{task_id}"), || {
            json::read_xcom(&self.wait(self.scene.output(task_id))?)
        })
    }

    pub fn xcom_pull(&self, arguments: Arguments) -> Result<Value> {
        let positional = arguments.positional.iter().map(Value::repr);
        let named = arguments.named.iter().map(|(name, value)| Ok(format!("{name}={}", value.repr()?)));
        let call = positional.chain(named).collect::<Result<Vec<_>>>()?.join(", ");
        self.remember(&format!("ti.xcom_pull({call})"), || self.pull(arguments))
    }

    fn pull(&self, arguments: Arguments) -> Result<Value> {
        let [tasks, dag_id, key, prior, index, default, run_id] = arguments.bind([
            "task_ids",
            "dag_id",
            "key",
            "include_prior_dates",
            "map_indexes",
            "default",
            "run_id",
        ])?;
        let text =
            |value: Option<Value>| given(value).map(|value| value.text().map(String::from)).transpose();
        let Some(key) = text(key.or(Some(RETURN_VALUE.into())))? else {
            needs_python!("xcom_pull with no key")
        };
        let query = XcomQuery {
            dag_id: text(dag_id)?.map(Into::into),
            run_id: text(run_id)?.map(Into::into),
            task_id: None,
            map_index: match index {
                Some(Value::Int(_)) | None => index.map(|index| index.int()).transpose()?,
                Some(_) => needs_python!("map_indexes that is not one number"),
            },
            key: Some(key),
            include_prior_dates: flag(prior)?,
        };
        let of_task = |task_id: Option<TaskId>| {
            let mut rows = self.rows(XcomQuery { task_id: task_id.clone(), ..query.clone() })?;
            if task_id.is_some() {
                rows.sort_by_key(|row| row.map_index);
            }
            Ok::<_, Fault>(rows)
        };
        let values =
            |rows: &[XcomRow]| rows.iter().map(|row| json::read_xcom(&row.value)).collect::<Result<Vec<_>>>();
        let (default, old) = (Value::from(default), self.is_airflow_2());
        let rows = match given(tasks) {
            None if old => return Ok(values(of_task(None)?.pop().as_slice())?.pop().unwrap_or(default)),
            None => of_task(Some(self.task().task_id.clone()))?,
            Some(Value::Text(task_id)) => of_task(Some((*task_id).into()))?,
            Some(several) => {
                let mut all = Vec::new();
                for task_id in several.items()? {
                    let found = values(&of_task(Some(task_id.text()?.into()))?)?;
                    all.extend(if found.is_empty() && !old { vec![default.clone()] } else { found });
                }
                return self.xcom_list(all);
            }
        };
        match &rows[..] {
            [] => Ok(default),
            [only] if !old || only.map_index == UNMAPPED || query.map_index.is_some() => {
                json::read_xcom(&only.value)
            }
            _ => self.xcom_list(values(&rows)?),
        }
    }

    pub fn callback(&self, function: &str, arguments: Arguments) -> Result<Value> {
        let [task_id, map_index] = arguments.bind(["task_id", "map_index"])?;
        Ok(self.scene.callback(function, Value::from(task_id).text()?, int_or(map_index, UNMAPPED)?)?.into())
    }
}
