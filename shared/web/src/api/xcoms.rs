//! XComs.

use leeward_core::ids::{MapIndex, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::run::{Run, xcom};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::dags::DagVersion;
use super::instances::{INSTANCE, Index, Row, place_fields, search, version, with_versions};
use super::{OPERATOR, VIEWER, tasks};
use crate::error::{ApiError, Result};
use crate::http::Kind::{Integer, Text};
use crate::http::Use::{Is, Pattern, Sort};
use crate::http::{
    Any, Body, Call, Created, Fields, Instant, Listed, Listing, NoContent, Page, Plural, Routes, query,
};

pub fn routes(routes: &mut Routes) {
    let entries = format!("{INSTANCE}/xcomEntries");
    routes.add(&format!("GET {entries}"), VIEWER, get_xcom_entries).and_v1();
    routes.add(&format!("POST {entries}"), OPERATOR, create_xcom_entry);
    routes.add(&format!("GET {entries}/{{*xcom_key}}"), VIEWER, get_xcom_entry).and_v1();
    routes.add(&format!("PATCH {entries}/{{*xcom_key}}"), OPERATOR, update_xcom_entry);
    routes.add(&format!("DELETE {entries}/{{*xcom_key}}"), OPERATOR, delete_xcom_entry);
}

#[derive(Serialize, ToSchema)]
struct XcomEntry {
    key: String,
    /// When its task last ended or began.
    timestamp: Instant,
    logical_date: Option<Instant>,
    map_index: MapIndex,
    task_id: String,
    dag_id: String,
    run_id: String,
    dag_display_name: String,
    task_display_name: String,
    run_after: Instant,
    /// Left out in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Any, required = false)]
    value: Option<Any>,
}

impl Plural for XcomEntry {
    const PLURAL: &str = "xcom_entries";
}

impl XcomEntry {
    fn of(row: &Row, key: &str, version: DagVersion, value: Option<Json>) -> Self {
        let info = &row.run.info;
        Self {
            key: key.to_owned(),
            timestamp: row.updated_at().into(),
            logical_date: info.logical_date.map(Instant),
            map_index: row.map_index,
            task_id: row.def().task_id.to_string(),
            dag_id: info.dag_id.to_string(),
            run_id: info.run_id.to_string(),
            dag_display_name: version.dag_display_name,
            task_display_name: tasks::display_name(row.def()).to_owned(),
            run_after: info.run_after.into(),
            value: value.map(Any),
        }
    }
}

struct XcomRow {
    row: std::sync::Arc<Row>,
    key: String,
}

impl AsRef<Row> for XcomRow {
    fn as_ref(&self) -> &Row {
        &self.row
    }
}

impl Listed for XcomRow {
    const ORDER: &[&str] = &["dag_id", "task_id", "run_id", "map_index", "key"];

    fn fields() -> Fields<Self> {
        place_fields::<Self>()
            .with("key", &[Sort], |xcom| (&xcom.key).into())
            .with("xcom_key", &[Is(Text), Pattern], |xcom| (&xcom.key).into())
            .with("map_index_filter", &[Is(Integer)], |xcom| xcom.row.map_index.into())
            .with("timestamp", &[Sort], |xcom| xcom.row.updated_at().into())
    }
}

async fn get_xcom_entries(call: Call, listing: Listing<XcomRow>) -> Result<Page<XcomEntry>> {
    let of = |row: Row| {
        let row = std::sync::Arc::new(row);
        row.instance
            .xcoms
            .iter()
            .map(|xcom| XcomRow { row: row.clone(), key: xcom.key.clone() })
            .collect::<Vec<_>>()
    };
    let look = |run: &Run| Row::all(run, call.selected("task_id")).into_iter().flat_map(of).collect();
    let page = with_versions(&call, search(&call, &listing, false, look).await?).await?;
    Ok(page.map(|(xcom, version)| XcomEntry::of(&xcom.row, &xcom.key, version, None)))
}

fn stored<'a>(row: &'a Row, key: &str) -> Result<&'a leeward_core::turn::Xcom> {
    let task_id = &row.def().task_id;
    xcom(&row.instance, key)
        .ok_or_else(|| ApiError::not_found(format!("The task '{task_id}' has no XCom '{key}'.")))
}

query! {
    struct Form { deserialize: Option<bool>, stringify: Option<bool> }
}

async fn get_xcom_entry(call: Call, (index, form): (Index, Form)) -> Result<XcomEntry> {
    let (row, key) = (index.row(&call).await?, call.path("xcom_key"));
    let mut value = call.engine().xcom_value(&stored(&row, key)?.value).await?;
    // There is no custom back end to ask, so a value is the same either way.
    let _ = form.deserialize;
    if form.stringify == Some(true) && !value.text().starts_with('"') {
        value = Json::of(&value.read().map_or_else(|_| value.text().to_owned(), |value| python_text(&value)));
    }
    Ok(XcomEntry::of(&row, key, version(&call, &row).await?, Some(value)))
}

/// As Python prints the value.
fn python_text(value: &Value) -> String {
    let quoted = |text: &str| {
        let json = Value::from(text).to_string();
        if text.contains('\'') && !text.contains('"') {
            return json;
        }
        format!("'{}'", json[1..json.len() - 1].replace("\\\"", "\"").replace('\'', "\\'"))
    };
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(python_text).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(name, value)| format!("{}: {}", quoted(name), python_text(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewXcom {
    key: String,
    value: Any,
    map_index: Option<MapIndex>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct XcomChange {
    value: Any,
    map_index: Option<MapIndex>,
}

async fn set(call: &Call, row: &Row, key: &str, Any(value): Any) -> Result<XcomEntry> {
    call.remark("xcom_key", key);
    call.remark("map_index", (row.map_index != UNMAPPED).then_some(row.map_index));
    call.engine().set_xcom(&row.run.info.key, &row.key(), key, Some(value.clone())).await?;
    Ok(XcomEntry::of(row, key, version(call, row).await?, Some(value)))
}

async fn create_xcom_entry(call: Call, Body(new): Body<NewXcom>) -> Result<Created<XcomEntry>> {
    let row = Index { map_index: new.map_index }.row(&call).await?;
    if stored(&row, &new.key).is_ok() {
        return Err(ApiError::conflict(format!("The task already has an XCom '{}'.", new.key)));
    }
    set(&call, &row, &new.key, new.value).await.map(Created)
}

async fn update_xcom_entry(call: Call, Body(change): Body<XcomChange>) -> Result<XcomEntry> {
    let (row, key) = (Index { map_index: change.map_index }.row(&call).await?, call.path("xcom_key"));
    stored(&row, key)?;
    set(&call, &row, key, change.value).await
}

async fn delete_xcom_entry(call: Call, index: Index) -> Result<NoContent> {
    let (row, key) = (index.row(&call).await?, call.path("xcom_key"));
    stored(&row, key)?;
    call.engine().set_xcom(&row.run.info.key, &row.key(), key, None).await?;
    Ok(NoContent)
}
