//! Serves `leeward.host.call`.

use anyhow::{Context, Result, anyhow};
use leeward_core::ids::{AssetName, DagId, MapIndex, RunId, TaskId};
use leeward_core::json::Json;
use leeward_core::model::Flavor;
use leeward_core::schedule::{Slot, Timetable};
use leeward_core::time::Time;
use leeward_engine::runner::{Job, RunQuery, Secrets, TriggerRequest, XcomQuery};
use leeward_engine::vault::Connection;
use leeward_engine::vault::masking::{MASK, is_secret_name, secrets_in};
use leeward_native::{Workplace, scene_of};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::secrets::UserSecrets;

/// `environment` is what the caller's own environment has under that name.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Variable { key: String, environment: Option<String> },
    SetVariable { key: String, value: String, description: Option<String> },
    DeleteVariable { key: String },
    Connection { id: String, environment: Option<String> },
    ParseConnection { id: String, text: String },
    ConnectionUri { connection: Connection },

    Mask { secret: String },
    MaskNamed { name: String, value: Value },
    Masked { text: String },
    Redact { name: String, value: Json },

    NextSlot { timetable: Timetable, airflow: Flavor, last: Option<Slot>, now: Time },
    ManualInterval { timetable: Timetable, airflow: Flavor, at: Time },
    PreviousTick { timetable: Timetable, at: Time },
    FollowingTick { timetable: Timetable, at: Time },

    Xcoms { query: XcomQuery },
    MapItem { task_id: TaskId, key: String, position: usize },
    MapLength { task_id: TaskId, key: String },
    MapIsDict { task_id: TaskId, key: String },
    Trigger { request: TriggerRequest },
    Runs { query: RunQuery },
    Instances { dag_id: DagId, run_id: RunId },
    Dag { dag_id: DagId },
    AssetEvents { asset: AssetName, limit: usize },
    Output { task_id: TaskId },
    Callback { function: String, task_id: TaskId, map_index: MapIndex },
    BaseUrl {},
    Native { operator: String, arguments: Json },
}

/// `job` is `None` outside a turn. `cancel` stops a native operator.
pub async fn serve(
    request: &Json,
    secrets: &UserSecrets,
    job: Option<&Job>,
    place: &Workplace,
    cancel: CancellationToken,
) -> Result<Json> {
    let job = || job.context("only a running task can ask this of the engine");
    let host = || job().map(|job| &job.host);
    Ok(match request.read().map_err(|error| anyhow!("bad call to the engine: {error}"))? {
        Request::Variable { key, environment } => Json::of(&secrets.variable_or(&key, environment).await?),
        Request::SetVariable { key, value, description } => {
            Json::of(&secrets.set_variable(&key, value, description).await?)
        }
        Request::DeleteVariable { key } => Json::of(&secrets.delete_variable(&key).await?),
        Request::Connection { id, environment } => Json::of(&secrets.connection_or(&id, environment).await?),
        Request::ParseConnection { id, text } => {
            let connection = Connection::parse(&id, &text)?;
            secrets.hide(&connection.secrets());
            Json::of(&connection)
        }
        Request::ConnectionUri { connection } => Json::of(&connection.to_uri()),

        Request::Mask { secret } => Json::of(&secrets.hide(&[secret])),
        Request::MaskNamed { name, value } => Json::of(&secrets.hide(&secrets_in(&name, &value))),
        Request::Masked { text } => Json::of(&secrets.masks().text(&text)),
        Request::Redact { name, .. } if is_secret_name(&name) => Json::of(&MASK),
        Request::Redact { value, .. } => secrets.masks().json(&value),

        Request::NextSlot { timetable, airflow, last, now } => Json::of(&timetable.next(airflow, last, now)),
        Request::ManualInterval { timetable, airflow, at } => {
            Json::of(&timetable.manual_interval(airflow, at))
        }
        Request::PreviousTick { timetable, at } => Json::of(&timetable.previous(at)),
        Request::FollowingTick { timetable, at } => Json::of(&timetable.following(at)),

        Request::Xcoms { query } => Json::of(&host()?.xcoms(query).await?),
        Request::MapItem { task_id, key, position } => host()?.map_item(&task_id, &key, position).await?,
        Request::MapLength { task_id, key } => Json::of(&host()?.map_length(&task_id, &key).await?),
        Request::MapIsDict { task_id, key } => Json::of(&host()?.map_is_dict(&task_id, &key).await?),
        Request::Trigger { request } => Json::of(&host()?.trigger(request).await?),
        Request::Runs { query } => Json::of(&host()?.runs(query).await?),
        Request::Instances { dag_id, run_id } => Json::of(&host()?.instances(&dag_id, &run_id).await?),
        Request::Dag { dag_id } => {
            Json::of(&host()?.dag(&dag_id).await?.as_ref().map(|(graph, paused)| (&graph.def, paused)))
        }
        Request::AssetEvents { asset, limit } => Json::of(&host()?.asset_events(&asset, limit).await?),
        // `tasks render` has no run to ask.
        Request::Output { .. } | Request::Callback { .. } if job().is_err() => Json::default(),
        Request::Output { task_id } => scene_of(job()?)?.output(&task_id).await?,
        Request::Callback { function, task_id, map_index } => {
            Json::of(&scene_of(job()?)?.callback(&function, &task_id, map_index)?)
        }
        Request::BaseUrl {} => Json::of(&host()?.base_url()),
        Request::Native { operator, arguments } => {
            let job = Job { stop: cancel, ..job()?.clone() };
            Box::pin(leeward_native::call(&operator, &arguments, &job, place)).await?
        }
    })
}
