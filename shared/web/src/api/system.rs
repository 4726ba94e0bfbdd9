//! Health, version, import errors, retention, and the OpenAPI document.

use leeward_core::json::Json;
use leeward_core::time::Span;
use leeward_engine::service::BrokenFile;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dags::BUNDLE;
use super::{ADMIN, VIEWER};
use crate::error::{ApiError, Result};
use crate::http::Kind::Text;
use crate::http::Use::{Is, Pattern, Sort};
use crate::http::{
    Access, Body, Call, Fields, Instant, Listed, Listing, Object, Page, Plural, Routes, document, number_for,
};

/// The release of Airflow whose API this is.
const AIRFLOW_VERSION: &str = "3.3.2";
/// The scheduler ticks each minute, anywhere in that minute.
const LONGEST_SILENCE: Span = Span::seconds(180);
/// Keeps one call to `clean` within a gateway's patience.
const CLEANED_AT_ONCE: usize = 500;

pub fn routes(routes: &mut Routes) {
    routes.add("GET monitor/health", Access::Public, get_health);
    routes.add("GET /api/v1/health", Access::Public, get_health).undocumented();
    routes.add("GET /health", Access::Public, get_health).undocumented();
    // Airflow's clients send no credential here. The reply is a constant, and tells nothing of this deployment.
    routes.add("GET version", VIEWER, get_version).and_v1();
    routes.add("GET /openapi.json", VIEWER, get_openapi).undocumented();
    routes.add("GET importErrors", VIEWER, get_import_errors).and_v1();
    routes.add("GET importErrors/{import_error_id}", VIEWER, get_import_error).and_v1();
    routes.add("GET retention", VIEWER, get_retention);
    routes.add("PUT retention", ADMIN, put_retention);
    routes.add("POST clean", ADMIN, clean);
}

#[derive(Serialize, ToSchema)]
struct Health {
    metadatabase: StoreHealth,
    scheduler: SchedulerHealth,
    triggerer: TriggererHealth,
}

#[derive(Serialize, ToSchema)]
struct StoreHealth {
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
struct SchedulerHealth {
    status: &'static str,
    latest_scheduler_heartbeat: Option<Instant>,
}

/// The scheduler does a triggerer's work too.
#[derive(Serialize, ToSchema)]
struct TriggererHealth {
    status: &'static str,
    latest_triggerer_heartbeat: Option<Instant>,
}

async fn get_health(call: Call, (): ()) -> Result<Health> {
    let word = |is_healthy| if is_healthy { "healthy" } else { "unhealthy" };
    let read = call.engine().last_tick().await;
    let metadatabase = StoreHealth { status: word(read.is_ok()) };
    let tick = read.ok().flatten();
    let status = word(tick.is_some_and(|tick| call.engine().now() < tick + LONGEST_SILENCE));
    Ok(Health {
        metadatabase,
        scheduler: SchedulerHealth { status, latest_scheduler_heartbeat: tick.map(Instant) },
        triggerer: TriggererHealth { status, latest_triggerer_heartbeat: tick.map(Instant) },
    })
}

#[derive(Serialize, ToSchema)]
struct Version {
    /// The release of Airflow whose API is served.
    version: &'static str,
    git_version: Option<String>,
}

async fn get_version(_: Call, (): ()) -> Result<Version> {
    Ok(Version { version: AIRFLOW_VERSION, git_version: None })
}

async fn get_openapi(call: Call, (): ()) -> Result<Object> {
    Ok(Object(Json::of(&document(&super::routes(), &call.origin.prefix))))
}

#[derive(Serialize, ToSchema)]
struct ImportError {
    import_error_id: u64,
    timestamp: Instant,
    filename: String,
    bundle_name: &'static str,
    stack_trace: String,
    /// Of the file's first error. Airflow does not give it.
    line: Option<u32>,
}

impl Plural for ImportError {
    const PLURAL: &str = "import_errors";
}

impl From<BrokenFile> for ImportError {
    fn from(broken: BrokenFile) -> Self {
        Self {
            import_error_id: number_for(&broken.file),
            timestamp: broken.since.into(),
            bundle_name: BUNDLE,
            stack_trace: broken
                .errors
                .iter()
                .map(|error| error.message.as_str())
                .collect::<Vec<_>>()
                .join("\n"),
            line: broken.errors.first().and_then(|error| error.line),
            filename: broken.file,
        }
    }
}

impl Listed for ImportError {
    const ORDER: &[&str] = &["filename"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |error| error.timestamp.into())
            .with("import_error_id", &[Sort], |error| error.import_error_id.into())
            .with("timestamp", &[Sort], |error| error.timestamp.into())
            .with("filename", &[Sort, Is(Text), Pattern], |error| (&error.filename).into())
            .with("bundle_name", &[Sort, Is(Text)], |error| error.bundle_name.into())
    }
}

async fn import_errors(call: &Call) -> Result<impl Iterator<Item = ImportError>> {
    Ok(call.engine().project().await?.broken.into_iter().map(ImportError::from))
}

async fn get_import_errors(call: Call, listing: Listing<ImportError>) -> Result<Page<ImportError>> {
    Ok(listing.page(import_errors(&call).await?))
}

async fn get_import_error(call: Call, (): ()) -> Result<ImportError> {
    let id: u64 = call.number("import_error_id")?;
    let found = import_errors(&call).await?.find(|error| error.import_error_id == id);
    found.ok_or_else(|| ApiError::not_found(format!("There is no import error {id}.")))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Retention {
    /// How long a run is kept after its end. Null keeps it for ever.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    days: Option<u32>,
}

async fn get_retention(call: Call, (): ()) -> Result<Retention> {
    Ok(Retention { days: call.engine().retention_days().await? })
}

async fn put_retention(call: Call, Body(retention): Body<Retention>) -> Result<Retention> {
    call.engine().set_retention_days(retention.days).await?;
    Ok(retention)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Clean {
    /// Runs that ended before this are deleted.
    before: Instant,
    dag_id: Option<String>,
    /// True unless given.
    dry_run: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Cleaned {
    runs: usize,
    /// The call stopped early, to answer in time. Repeat it for the rest.
    more: bool,
}

async fn clean(call: Call, Body(body): Body<Clean>) -> Result<Cleaned> {
    let (dry_run, dag_id) = (call.dry_run(body.dry_run), body.dag_id.map(Into::into));
    if let Some(dag_id) = &dag_id {
        call.engine().dag(dag_id).await?;
    }
    let most = if call.app.patience.is_some() && !dry_run { CLEANED_AT_ONCE } else { usize::MAX };
    let runs = call.engine().clean(body.before.0, dag_id, dry_run, most).await?;
    call.remark("runs", runs);
    Ok(Cleaned { runs, more: runs == most })
}
