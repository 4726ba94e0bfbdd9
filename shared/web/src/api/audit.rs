//! The audit log: every change that a request makes is written to it, with its user.

use axum::http::Method;
use futures::{StreamExt, TryStreamExt};
use leeward_engine::service::AuditEntry;
use leeward_engine::vault::masking::mask_json;
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::OPERATOR;
use crate::error::{ApiError, Result};
use crate::http::Kind::{Integer, Text};
use crate::http::Use::{After, Before, Is, IsNot, Pattern, Sort};
use crate::http::{Call, Fields, Instant, Listed, Listing, Page, Plural, Raw, Route, Routes};

/// The bodies of routes on these topics may hold secrets under any name.
const SECRET_TOPICS: [&str; 4] = ["accounts", "connections", "variables", "xcoms"];
const LONGEST_BODY: usize = 2000;

pub fn routes(routes: &mut Routes) {
    routes.add("GET eventLogs", OPERATOR, get_event_logs);
    routes.add("GET eventLogs/{event_log_id}", OPERATOR, get_event_log);
}

/// The entry that a request gets if it succeeds.
pub struct Pending {
    event: &'static str,
    call: Call,
    facts: Map<String, Value>,
}

impl Pending {
    pub fn new(route: &Route, call: &Call, raw: &Raw) -> Self {
        let named = raw.query.0.iter().filter(|(_, value)| !value.is_empty()).chain(call.path_parts());
        let mut facts: Map<_, _> = named.map(|(name, value)| (name.clone(), json!(value))).collect();
        if route.method != Method::GET
            && raw.body.len() <= LONGEST_BODY
            && !SECRET_TOPICS.contains(&route.topic)
        {
            let body = mask_json(&String::from_utf8_lossy(&raw.body));
            let body: Map<_, _> = serde_json::from_str(&body).unwrap_or_default();
            for (name, value) in body.into_iter().filter(|(_, value)| !value.is_null()) {
                facts.entry(name).or_insert(value);
            }
        }
        Self { event: route.name, call: call.clone(), facts }
    }

    /// The change stands even if this fails, so the caller is not told that it failed.
    pub async fn record(self) {
        let Self { event, call, mut facts } = self;
        let remarks = std::mem::take(&mut *call.remarks.lock());
        if remarks.get("dry_run") == Some(&Value::Bool(true)) {
            return;
        }
        facts.extend(remarks);
        let mut take = |name| facts.shift_remove(name).and_then(|value| Some(value.as_str()?.to_owned()));
        let entry = AuditEntry {
            event: event.to_owned(),
            user: Some(call.user.name.clone()),
            dag_id: take("dag_id").map(Into::into),
            run_id: take("dag_run_id").map(Into::into),
            task_id: take("task_id").map(Into::into),
            map_index: facts
                .get("map_index")
                .and_then(|index| index.to_string().trim_matches('"').parse().ok()),
            detail: (!facts.is_empty()).then(|| Value::from(facts).to_string()),
            ..AuditEntry::default()
        };
        if let Err(error) = call.engine().audit(entry).await {
            tracing::error!(
                event,
                user = call.user.name,
                "A change was made but is not in the audit log: {error}"
            );
        }
    }
}

#[derive(Serialize, ToSchema)]
struct EventLog {
    event_log_id: u64,
    when: Instant,
    dag_id: Option<String>,
    task_id: Option<String>,
    run_id: Option<String>,
    map_index: Option<i32>,
    try_number: Option<u32>,
    event: String,
    logical_date: Option<Instant>,
    /// Null for what the engine did by itself.
    owner: Option<String>,
    extra: Option<String>,
}

impl Plural for EventLog {
    const PLURAL: &str = "event_logs";
}

impl From<AuditEntry> for EventLog {
    fn from(entry: AuditEntry) -> Self {
        Self {
            event_log_id: entry.id,
            when: entry.at.into(),
            dag_id: entry.dag_id.map(|id| id.to_string()),
            task_id: entry.task_id.map(|id| id.to_string()),
            run_id: entry.run_id.map(|id| id.to_string()),
            map_index: entry.map_index,
            try_number: None,
            event: entry.event,
            logical_date: None,
            owner: entry.user,
            extra: entry.detail,
        }
    }
}

impl Listed for AuditEntry {
    const ORDER: &[&str] = &["id"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |entry| entry.id.into())
            .with("event_log_id", &[Sort], |entry| entry.id.into())
            .with("when", &[Sort], |entry| entry.id.into())
            .with("dttm", &[Sort], |entry| entry.id.into())
            .with("before", &[Before], |entry| entry.at.into())
            .with("after", &[After], |entry| entry.at.into())
            .with("dag_id", &[Sort, Is(Text), Pattern], |entry| entry.dag_id.as_deref().into())
            .with("run_id", &[Sort, Is(Text), Pattern], |entry| entry.run_id.as_deref().into())
            .with("task_id", &[Sort, Is(Text), Pattern], |entry| entry.task_id.as_deref().into())
            .with("map_index", &[Is(Integer)], |entry| entry.map_index.into())
            .with("owner", &[Sort, Is(Text), Pattern], |entry| entry.user.as_ref().into())
            .with("event", &[Sort, Is(Text), Pattern], |entry| (&entry.event).into())
            .with("included_events", &[Is(Text)], |entry| (&entry.event).into())
            .with("excluded_events", &[IsNot(Text)], |entry| (&entry.event).into())
    }
}

async fn get_event_logs(call: Call, listing: Listing<AuditEntry>) -> Result<Page<EventLog>> {
    let engine = call.engine();
    let page = match listing.simple_order() {
        Some(("id" | "event_log_id" | "when" | "dttm", latest_first)) if listing.filters_only(&[]) => {
            let entries = engine.audit_log(None, None, latest_first).skip(listing.offset).take(listing.limit);
            Page::new(entries.try_collect().await?, engine.audit_count().await?)
        }
        _ => {
            listing
                .page_of(engine.audit_log(listing.bounds("after").0, listing.bounds("before").1, false))
                .await?
        }
    };
    Ok(page.map(EventLog::from))
}

async fn get_event_log(call: Call, (): ()) -> Result<EventLog> {
    let id = call.number("event_log_id")?;
    let entry = call.engine().audit_entry(id).await?;
    entry.map(EventLog::from).ok_or_else(|| ApiError::not_found(format!("There is no event log {id}.")))
}
